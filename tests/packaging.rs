//! Lakeway as a new user gets it: by a git URL or as packaged crates, outside this checkout.
//!
//! A program of its own, so that its builds slow no other test.

#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use lakeway_tests::gravitino::Metalake;
use lakeway_tests::unique;
use tempfile::TempDir;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FEATURES: [&str; 9] =
    ["", "ballista", "gravitino", "hive", "hybrid", "iceberg", "iceberg-jdbc", "jdbc", "policy"];

/// A repository of the files as they are now. The same files give the same commit, and so the same build.
static REPOSITORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let copy = fresh("repository");
    let git = |folder: &Path, words: &str| {
        let mut git = Command::new("git");
        for role in ["AUTHOR", "COMMITTER"] {
            for (key, value) in [("NAME", "Lakeway"), ("EMAIL", "none"), ("DATE", "@0 +0000")] {
                git.env(format!("GIT_{role}_{key}"), value);
            }
        }
        output(git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(words.split(' ')).current_dir(folder))
    };
    for file in git(CHECKOUT.as_ref(), "ls-files --cached --others --exclude-standard").lines() {
        if let Ok(content) = fs::read(Path::new(CHECKOUT).join(file)) {
            fs::create_dir_all(copy.join(file).parent().unwrap()).unwrap();
            fs::write(copy.join(file), content).unwrap();
        }
    }
    for words in ["init", "add --all", "commit --message=Lakeway"] {
        git(&copy, words);
    }
    copy
});

fn fresh(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn url() -> String {
    format!("file://{}", REPOSITORY.display())
}

fn output(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

/// With the workspace's target folder and profile, so that its dependencies are not built again.
fn cargo(folder: impl AsRef<Path>, words: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo sets these for a test, and a build script that watches one would run again.
    let keys = std::env::vars_os().map(|(key, _)| key.to_string_lossy().into_owned());
    for key in
        keys.filter(|key| key.starts_with("CARGO_PKG_") || key.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(key);
    }
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").args(words.split(' ')).current_dir(folder);
    cargo
}

/// An application whose code is one of the examples.
fn application(example: &str, options: &str) -> TempDir {
    let (folder, url) = (TempDir::new().unwrap(), url());
    let manifest = format!(
        r#"package = {{ name = "outside-{example}", edition = "2024" }}
        [dependencies]
        anyhow = "1"
        lakeway = {{ git = "{url}" {options} }}
        tempfile = "3"
        tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
        # Only to reuse the workspace's build.
        lakeway-feature-set = {{ git = "{url}", optional = true }}"#
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    for (from, to) in
        [(&*format!("examples/{example}.rs"), "src/main.rs"), ("Cargo.lock", "Cargo.lock")]
    {
        fs::copy(REPOSITORY.join(from), folder.path().join(to)).unwrap();
    }
    folder
}

async fn an_application_runs_the_main_job() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let folder = application("gravitino", "");
    let mut run = cargo(&folder, "run --all-features --");
    let printed = output(run.args([&metalake.uri, &metalake.name, &unique("s")]));
    assert!(printed.replace(' ', "").contains("|/cart|1250|\n|/home|1750|"), "{printed}");
}

fn a_hive_user_compiles_no_other_provider() {
    let folder = application("hive", r#", default-features = false, features = ["hive"]"#);
    let crates = output(&mut cargo(&folder, "tree --prefix=none --format={lib}"));
    assert!(crates.contains("lakeway_hive"), "{crates}");
    for other in ["iceberg", "jdbc", "sqlx", "ballista"] {
        assert!(!crates.contains(other), "{other} is in\n{crates}");
    }
    assert_eq!(output(&mut cargo(&folder, "run --all-features")), "default: []\n");
}

fn each_feature_builds_alone() {
    let check = "check --locked --package=lakeway-feature-set --no-default-features";
    for feature in FEATURES {
        output(cargo(CHECKOUT, check).args(["--package=lakeway", "--features", feature]));
    }
    output(cargo(CHECKOUT, check).arg("--package=lakeway-cli"));
}

/// Runs `install`, and then the README's statements in what it installed.
fn install_and_run(install: &mut Command) {
    let root = TempDir::new().unwrap();
    output(install.args(["--debug", "--locked", "--root"]).arg(root.path()));
    let sql = "CREATE TABLE t USING iceberg AS SELECT 1 AS id; SELECT * FROM t";
    let mut lakeway = Command::new(root.path().join("bin/lakeway"));
    let printed = output(lakeway.args(["--format=csv", "-c", sql]).current_dir(&root));
    assert!(printed.ends_with("id\n1\n"), "{printed}");
}

fn the_command_installs_from_packages() {
    let (unpacked, version) = (fresh("unpacked"), env!("CARGO_PKG_VERSION"));
    let folders = fs::read_dir(REPOSITORY.join("crates")).unwrap().flatten();
    let names = folders.map(|folder| format!("lakeway-{}", folder.file_name().display()));
    let names: Vec<_> = names.map(|name| name.replace("lakeway-lakeway", "lakeway")).collect();
    let mut package = cargo(&*REPOSITORY, "package --no-verify --target-dir");
    output(package.arg(&unpacked).args(names.iter().map(|name| format!("--package={name}"))));

    // The packages stand in for the registry's.
    let mut patches = String::from("\n[workspace]\n[patch.crates-io]\n");
    for name in &names {
        let file = format!("package/{name}-{version}.crate");
        output(Command::new("tar").args(["xzf", &file]).current_dir(&unpacked));
        if name != "lakeway-cli" {
            patches += &format!("{name}.path = '../{name}-{version}'\n");
        }
    }
    let command = unpacked.join(format!("lakeway-cli-{version}"));
    let manifest = fs::read_to_string(command.join("Cargo.toml")).unwrap() + &patches;
    fs::write(command.join("Cargo.toml"), manifest).unwrap();
    output(&mut cargo(&command, "metadata --format-version=1"));
    install_and_run(&mut cargo(&command, "install --path=."));
}

/// One test, so that one Cargo runs at a time.
#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_new_user_can_build_and_run_it() {
    each_feature_builds_alone();
    an_application_runs_the_main_job().await;
    a_hive_user_compiles_no_other_provider();
    install_and_run(cargo(&*REPOSITORY, "install lakeway-cli --git").arg(url()));
    the_command_installs_from_packages();
}
