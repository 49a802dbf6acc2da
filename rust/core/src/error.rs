//! What can go wrong in the core.

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Error {
    #[error("{0}")]
    Input(String),
    #[error("{0} is not finite")]
    NotFinite(&'static str),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses the input with `message` unless `holds`.
pub fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Input(message.to_owned())) }
}
