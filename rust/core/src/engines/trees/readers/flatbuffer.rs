//! Reads tables of numbers from a flat buffer, checking every offset.

use crate::{Error, Result};

/// A table, whose fields are numbered in the order of its schema.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    buffer: &'a [u8],
    start: usize,
}

impl<'a> Table<'a> {
    pub(super) fn root(buffer: &'a [u8]) -> Result<Self> {
        Self { buffer, start: 0 }.table_behind(0)
    }

    /// A field's bytes, unless it was left at its default.
    pub(super) fn scalar<const N: usize>(self, field: usize) -> Result<Option<[u8; N]>> {
        self.position(field)?.map(|at| self.bytes(at)).transpose()
    }

    pub(super) fn table(self, field: usize) -> Result<Self> {
        self.table_behind(self.position(field)?.ok_or_else(malformed)?)
    }

    /// The bytes of each entry of a list, which is empty if the field is absent.
    pub(super) fn list<const N: usize>(self, field: usize) -> Result<&'a [[u8; N]]> {
        let (first, len) = self.extent(field)?;
        let rest = self.buffer.get(first..).and_then(|rest| rest.as_chunks().0.get(..len));
        rest.ok_or_else(malformed)
    }

    pub(super) fn tables(self, field: usize) -> Result<impl Iterator<Item = Result<Self>>> {
        let (first, len) = (self.extent(field)?.0, self.list::<4>(field)?.len());
        Ok((0..len).map(move |index| self.table_behind(first + 4 * index)))
    }

    /// The size of the whole buffer.
    pub(super) fn n_bytes(self) -> usize {
        self.buffer.len()
    }

    /// The number of the last field that is present, plus one.
    pub(super) fn n_fields(self) -> Result<usize> {
        Ok(usize::from(u16::from_le_bytes(self.bytes(self.directory()?)?)).saturating_sub(4) / 2)
    }

    /// Where a list's entries start, and how many it claims.
    fn extent(self, field: usize) -> Result<(usize, usize)> {
        let Some(at) = self.position(field)? else { return Ok((0, 0)) };
        let start = self.follow(at)?;
        let len = u32::from_le_bytes(self.bytes(start)?);
        Ok((start + 4, len as usize))
    }

    fn directory(self) -> Result<usize> {
        let back = i64::from(i32::from_le_bytes(self.bytes(self.start)?));
        usize::try_from(self.start as i64 - back).map_err(|_| malformed())
    }

    fn position(self, field: usize) -> Result<Option<usize>> {
        if field >= self.n_fields()? {
            return Ok(None);
        }
        let offset = u16::from_le_bytes(self.bytes(self.directory()? + 4 + 2 * field)?);
        Ok((offset > 0).then_some(self.start + usize::from(offset)))
    }

    fn table_behind(self, at: usize) -> Result<Self> {
        Ok(Self { start: self.follow(at)?, ..self })
    }

    fn follow(self, at: usize) -> Result<usize> {
        at.checked_add(u32::from_le_bytes(self.bytes(at)?) as usize).ok_or_else(malformed)
    }

    fn bytes<const N: usize>(self, at: usize) -> Result<[u8; N]> {
        self.buffer.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or_else(malformed)
    }
}

fn malformed() -> Error {
    Error::Invalid("the model's binary form is cut short or points outside itself".into())
}
