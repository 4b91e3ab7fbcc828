//! As much of Avro's binary encoding and container format as a manifest needs.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use lakeway_core::{Error, Result};
use uuid::Uuid;

#[derive(Default)]
pub(super) struct Encoder(pub(super) Vec<u8>);

impl Encoder {
    /// Also an `int`.
    pub(super) fn long(&mut self, value: i64) {
        let mut zigzag = ((value << 1) ^ (value >> 63)).cast_unsigned();
        while zigzag >= 0x80 {
            self.0.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.0.push(zigzag as u8);
    }

    /// Also a `string`.
    pub(super) fn bytes(&mut self, value: impl AsRef<[u8]>) {
        self.long(value.as_ref().len() as i64);
        self.0.extend(value.as_ref());
    }

    /// A union of `null` and one other type.
    pub(super) fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            write(self, value);
        }
    }

    /// An optional array, `null` when it is empty.
    pub(super) fn items<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.optional(Some(items).filter(|items| !items.is_empty()), |out, items| {
            out.blocks(items, write);
        });
    }

    fn blocks<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.long(items.len() as i64);
        items.iter().for_each(|item| write(self, item));
        self.long(0);
    }
}

/// A container file, with deflated blocks.
pub(super) struct Container {
    file: Encoder,
    sync: [u8; 16],
}

impl Container {
    pub(super) fn new(mut header: Vec<(&str, String)>) -> Self {
        header.push(("avro.codec", "deflate".into()));
        let (mut file, sync) = (Encoder(b"Obj\x01".to_vec()), Uuid::new_v4().into_bytes());
        file.blocks(&header, |out, (key, value)| {
            out.bytes(key);
            out.bytes(value);
        });
        file.0.extend(sync);
        Self { file, sync }
    }

    pub(super) fn add_block(&mut self, count: usize, records: &Encoder) -> Result<()> {
        let mut deflated = DeflateEncoder::new(Vec::new(), Compression::fast());
        deflated.write_all(&records.0).map_err(Error::failed)?;
        self.file.long(count as i64);
        self.file.bytes(deflated.finish().map_err(Error::failed)?);
        self.file.0.extend(self.sync);
        Ok(())
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.file.0
    }
}

/// `name` as Iceberg's Java library spells it in an Avro schema.
pub(super) fn legal_name(name: &str) -> String {
    let spell = |(at, character): (usize, char)| match character {
        '0'..='9' if at == 0 => format!("_{character}"),
        '0'..='9' | 'a'..='z' | 'A'..='Z' | '_' => character.to_string(),
        _ => format!("_x{:X}", u32::from(character)),
    };
    name.char_indices().map(spell).collect()
}
