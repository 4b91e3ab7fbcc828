//! The interactive shell.

use lakeway::Error;
use lakeway::sql::split_script_in;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use crate::failure::{Failure, tell};
use crate::interrupt::interruptible;
use crate::session::Session;

/// History stays in memory, because a `SET` can hold a secret.
pub(crate) async fn run(session: &mut Session) -> Result<(), Failure> {
    let broken = |error: ReadlineError| Error::failed(format!("cannot use the terminal: {error}"));
    // The prompt goes to the terminal even when results are sent to a file.
    let config = Config::builder().behavior(Behavior::PreferTerm).build();
    let mut editor = DefaultEditor::with_config(config).map_err(broken)?;
    tell("End a statement with `;`. Ctrl-C cancels it, and Ctrl-D or `exit` leaves.");
    let mut typed = String::new();
    loop {
        let place = session.place();
        let width = place.chars().count();
        let prompt = format!("{:>width$}> ", if typed.is_empty() { &place } else { "-" });
        match editor.readline(&prompt) {
            Ok(line) => typed += &format!("{line}\n"),
            Err(ReadlineError::Interrupted) => typed.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(broken(error).into()),
        }
        let statements = split_script_in(session.context(), &typed);
        if statements.last().is_some_and(|last| !last.terminated && !is_exit(last.text)) {
            continue;
        }
        editor.add_history_entry(typed.trim_end()).map_err(broken)?;
        for statement in statements {
            if is_exit(statement.text) {
                return Ok(());
            }
            match interruptible(session.run(statement.text)).await {
                Ok(()) => {}
                Err(Failure::PipeClosed) => return Err(Failure::PipeClosed),
                Err(failure) => {
                    let _ = failure.report();
                    break;
                }
            }
        }
        typed.clear();
    }
}

fn is_exit(statement: &str) -> bool {
    ["exit", "quit"].iter().any(|word| statement.eq_ignore_ascii_case(word))
}
