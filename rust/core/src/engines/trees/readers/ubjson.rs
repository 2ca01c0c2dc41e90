//! Reads the part of Universal Binary JSON that `XGBoost` writes.

use super::too_short;
use crate::error::require;
use crate::{Error, Result};

/// Far deeper than any model's file, and far too shallow to exhaust the stack.
const MOST_DEPTH: usize = 32;

pub(super) enum Value<'a> {
    /// Null, true or false.
    Constant,
    Text(&'a [u8]),
    /// The letter of a type, and any count of big-endian numbers of it.
    Numbers(u8, &'a [u8]),
    List(Vec<Value<'a>>),
    Object(Vec<(&'a [u8], Value<'a>)>),
}

impl<'a> Value<'a> {
    pub(super) fn parse(mut file: &'a [u8]) -> Result<Self> {
        next_value(&mut file, 0)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().find(|(key, _)| *key == name.as_bytes()).map(|(_, value)| value)
    }

    pub(super) fn field(&self, name: &str) -> Result<&Self> {
        self.find(name).ok_or_else(|| Error::Invalid(format!("it lacks the field {name}")))
    }

    pub(super) fn check_fields(&self, known: &[&str]) -> Result<()> {
        let Self::Object(fields) = self else { return Err(unexpected()) };
        for (key, _) in fields {
            let is_known = known.iter().any(|name| name.as_bytes() == *key);
            require!(is_known, "it has the unknown field {:.40}", String::from_utf8_lossy(key));
        }
        Ok(())
    }

    pub(super) fn list(&self) -> Result<&[Self]> {
        let Self::List(items) = self else { return Err(unexpected()) };
        Ok(items)
    }

    /// A whole number that is written as text.
    pub(super) fn count(&self) -> Result<usize> {
        let Self::Text(text) = self else { return Err(unexpected()) };
        String::from_utf8_lossy(text).parse().map_err(|_| unexpected())
    }

    pub(super) fn integers(&self) -> Result<Vec<i64>> {
        match *self {
            Self::Numbers(b'i', bytes) => Ok(decode(bytes, |it| i8::from_be_bytes(it).into())),
            Self::Numbers(b'U', bytes) => Ok(decode(bytes, |it| u8::from_be_bytes(it).into())),
            Self::Numbers(b'I', bytes) => Ok(decode(bytes, |it| i16::from_be_bytes(it).into())),
            Self::Numbers(b'l', bytes) => Ok(decode(bytes, |it| i32::from_be_bytes(it).into())),
            Self::Numbers(b'L', bytes) => Ok(decode(bytes, i64::from_be_bytes)),
            _ => self.joined(Self::integers),
        }
    }

    pub(super) fn floats(&self) -> Result<Vec<f32>> {
        match *self {
            Self::Numbers(b'd', bytes) => Ok(decode(bytes, f32::from_be_bytes)),
            _ => self.joined(Self::floats),
        }
    }

    /// The numbers of a list in which each has its own type.
    fn joined<T: Clone>(&self, read: fn(&Self) -> Result<Vec<T>>) -> Result<Vec<T>> {
        Ok(self.list()?.iter().map(read).collect::<Result<Vec<_>>>()?.concat())
    }
}

fn decode<T, const N: usize>(bytes: &[u8], number: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(number).collect()
}

fn next_value<'a>(file: &mut &'a [u8], depth: usize) -> Result<Value<'a>> {
    require!(depth < MOST_DEPTH, "the model is nested too deeply");
    Ok(match next_bytes(file, 1)?[0] {
        b'Z' | b'T' | b'F' => Value::Constant,
        b'S' => Value::Text(next_text(file)?),
        b'{' => {
            let mut fields = Vec::new();
            while !skip(file, b'}') {
                fields.push((next_text(file)?, next_value(file, depth + 1)?));
            }
            Value::Object(fields)
        }
        b'[' if skip(file, b'$') => {
            let kind = next_bytes(file, 1)?[0];
            let count = next_count(file)?;
            next_numbers(file, kind, count)?
        }
        b'[' => {
            let items = (0..next_count(file)?).map(|_| next_value(file, depth + 1));
            Value::List(items.collect::<Result<_>>()?)
        }
        kind => next_numbers(file, kind, 1)?,
    })
}

fn next_numbers<'a>(file: &mut &'a [u8], kind: u8, count: usize) -> Result<Value<'a>> {
    let size = match kind {
        b'i' | b'U' => 1,
        b'I' => 2,
        b'l' | b'd' => 4,
        b'L' | b'D' => 8,
        _ => return Err(unexpected()),
    };
    Ok(Value::Numbers(kind, next_bytes(file, count.saturating_mul(size))?))
}

fn next_text<'a>(file: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = next_length(file)?;
    next_bytes(file, len)
}

fn next_count(file: &mut &[u8]) -> Result<usize> {
    if skip(file, b'#') { next_length(file) } else { Err(unexpected()) }
}

fn next_length(file: &mut &[u8]) -> Result<usize> {
    let Ok(&[b'L', bytes @ ..]) = <&[u8; 9]>::try_from(next_bytes(file, 9)?) else {
        return Err(unexpected());
    };
    Ok(u64::from_be_bytes(bytes) as usize)
}

fn next_bytes<'a>(file: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    file.split_off(..len).ok_or_else(too_short)
}

/// Moves past this byte, if it is next.
fn skip(file: &mut &[u8], byte: u8) -> bool {
    file.strip_prefix(&[byte]).inspect(|rest| *file = rest).is_some()
}

fn unexpected() -> Error {
    Error::Invalid("the format is not known".into())
}
