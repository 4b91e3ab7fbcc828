//! Bounds-checked reading of binary values.

use lakeway_core::Error;

/// What is wrong with a file. Small, for inner loops.
#[derive(Debug, Clone, Copy)]
pub(super) struct Damage(pub(super) &'static str);

pub(super) const TRUNCATED: Damage = Damage("it ends in the middle of a value");

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::corrupt(format!("the file is damaged: {}", damage.0))
    }
}

/// The bytes that are left.
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8], Damage> {
        self.0.split_off(..length).ok_or(TRUNCATED)
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        self.take(N)?.try_into().map_err(|_| TRUNCATED)
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8, Damage> {
        self.0.split_off_first().copied().ok_or(TRUNCATED)
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u64, Damage> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Damage("a number is too long"))
    }

    #[inline]
    pub(super) fn signed_varint(&mut self) -> Result<i64, Damage> {
        self.varint().map(unzigzag)
    }
}

#[inline]
pub(super) fn unzigzag(value: u64) -> i64 {
    (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
}
