//! The one error type.

/// Why a call stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The arguments contradict each other, or describe a model that no engine here can evaluate.
    #[error("{0}")]
    Invalid(String),
    /// The system refused this many megabytes.
    #[error("this call needs {0} MB at once, which the system refused")]
    Memory(usize),
    /// A callback failed. Its error is kept whole, so that the caller can raise it again.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
    /// Another thread failed first, and its error is the one to report.
    #[error("stopped by another thread")]
    Cancelled,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    }};
}
pub(crate) use require;
