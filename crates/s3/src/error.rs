//! The ways in which a request can fail.

use std::{fmt, io};

/// Why an attempt at a request failed.
#[derive(Debug)]
pub enum Error {
    /// The store answered with an error.
    Reply(Box<ErrorReply>),
    UnknownHost {
        host: String,
        reason: io::Error,
    },
    Connect(io::Error),
    Tls(rustls::Error),
    /// The connection broke before the head of the reply had arrived.
    ConnectionLost(String),
    /// The reply ended before its body did.
    CutBody,
    TimedOut {
        seconds: u32,
    },
    /// The reply is not one that S3 could have given.
    BadReply(String),
    BadRequest(String),
    /// An object, or a range of one, does not have the size that it was written with.
    WrongSize {
        expected_bytes: u64,
        actual_bytes: u64,
    },
    IgnoredRange,
    Interrupted,
}

/// An error that the store sent, with any status. S3 sends some inside a reply of 200.
#[derive(Debug, Default)]
pub struct ErrorReply {
    pub status: u16,
    /// Such as `NoSuchKey`. It is empty if the reply has no body, as that to a HEAD request.
    pub code: String,
    pub message: String,
    /// The region in which the store says that the bucket is.
    pub region: Option<String>,
    /// How far this machine's clock is ahead of the store's.
    pub clock_ahead_s: Option<i64>,
}

impl Error {
    pub fn reply(&self) -> Option<&ErrorReply> {
        if let Error::Reply(reply) = self { Some(reply) } else { None }
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.reply().is_some_and(|reply| reply.code == code)
    }

    pub fn has_status(&self, status: u16) -> bool {
        self.reply().is_some_and(|reply| reply.status == status)
    }

    /// Whether the object, version or upload does not exist, although its bucket does.
    pub fn is_not_found(&self) -> bool {
        self.has_status(404) && !self.has_code("NoSuchBucket")
    }

    /// Whether the store does not have this kind of request.
    pub fn is_unsupported(&self) -> bool {
        self.has_status(501) || self.has_status(405) || self.has_code("NotImplemented")
    }

    pub fn is_throttling(&self) -> bool {
        const CODES: [&str; 4] = ["SlowDown", "Throttl", "TooManyRequests", "RequestLimitExceeded"];
        self.reply().is_some_and(|reply| {
            reply.status == 429
                || (reply.status == 503 && reply.code.is_empty())
                || CODES.iter().any(|code| reply.code.starts_with(code))
        })
    }

    /// Whether the same request may succeed if it is sent again.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Error::Reply(reply) => {
                matches!(reply.status, 200..=299 | 408 | 500 | 502..=504)
                    || matches!(reply.code.as_str(), "RequestTimeout" | "OperationAborted")
            }
            Error::UnknownHost { .. }
            | Error::Connect(_)
            | Error::ConnectionLost(_)
            | Error::CutBody
            | Error::TimedOut { .. }
            | Error::BadReply(_) => true,
            Error::Tls(_)
            | Error::BadRequest(_)
            | Error::WrongSize { .. }
            | Error::IgnoredRange
            | Error::Interrupted => false,
        }
    }

    /// Whether the store could not be reached at all.
    pub(crate) fn is_unreachable(&self) -> bool {
        matches!(self, Error::UnknownHost { .. } | Error::Connect(_) | Error::TimedOut { .. })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Reply(reply) => reply.fmt(f),
            Error::UnknownHost { host, reason } => write!(f, "cannot find {host}: {reason}"),
            Error::Connect(error) => write!(f, "cannot connect: {error}"),
            Error::Tls(error) => write!(f, "TLS failed: {error}"),
            Error::ConnectionLost(reason) => write!(f, "the connection was lost: {reason}"),
            Error::CutBody => f.write_str("the body of the reply was cut short"),
            Error::TimedOut { seconds } => write!(f, "the store did not answer for {seconds} s"),
            Error::BadReply(problem) => write!(f, "the reply is not that of S3: {problem}"),
            Error::BadRequest(problem) => write!(f, "the request cannot be made: {problem}"),
            Error::WrongSize { expected_bytes, actual_bytes } => {
                write!(f, "the store has {actual_bytes} bytes where {expected_bytes} were written")
            }
            Error::IgnoredRange => {
                f.write_str("the store did not send the range that was asked for")
            }
            Error::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store answered {}", self.status)?;
        if !self.code.is_empty() {
            let separator = if self.status < 300 { " with the error " } else { " " };
            write!(f, "{separator}{}", self.code)?;
        }
        if !self.message.is_empty() {
            write!(f, " ({})", self.message.trim_end_matches('.'))?;
        }
        Ok(())
    }
}
