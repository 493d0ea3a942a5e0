//! As much of HTTP/1.1 as a client of S3 uses.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Request {
    pub method: String,
    /// As it was sent, with its escapes.
    pub raw_path: String,
    /// The names and values are decoded.
    pub query: BTreeMap<String, String>,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// Returns `None` once the client has closed the connection.
    pub fn read(reader: &mut impl BufRead, writer: &mut impl Write) -> io::Result<Option<Request>> {
        let request_line = read_line(reader)?;
        let mut words = request_line.split(' ');
        let (Some(method), Some(target)) = (words.next(), words.next()) else { return Ok(None) };
        let (raw_path, raw_query) = target.split_once('?').unwrap_or((target, ""));
        let mut request = Request {
            method: method.to_owned(),
            raw_path: raw_path.to_owned(),
            ..Request::default()
        };
        for pair in raw_query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            request.query.insert(percent_decode(name), percent_decode(value));
        }
        while let Some((name, value)) = read_line(reader)?.split_once(':') {
            request.headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        if request.header("expect") == Some("100-continue") {
            writer.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        if request.header("transfer-encoding") == Some("chunked") {
            request.body = read_chunks(reader)?;
        } else if let Some(length) = request.header("content-length") {
            request.body = vec![0; length.parse().map_err(io::Error::other)?];
            reader.read_exact(&mut request.body)?;
        }
        // S3 has chunks of its own, which carry signatures or end with a checksum.
        if request.header("x-amz-content-sha256").is_some_and(|it| it.starts_with("STREAMING-")) {
            request.body = read_chunks(&mut request.body.as_slice())?;
        }
        Ok(Some(request))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The value of a query parameter, which is empty if it is absent.
    pub fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    Ok(line.trim_end().to_owned())
}

fn read_chunks(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let line = read_line(reader)?;
        let digits = line.split(';').next().unwrap_or_default();
        let chunk_bytes = u64::from_str_radix(digits, 16).map_err(io::Error::other)?;
        if chunk_bytes == 0 {
            while !read_line(reader)?.is_empty() {}
            return Ok(body);
        }
        reader.by_ref().take(chunk_bytes).read_to_end(&mut body)?;
        read_line(reader)?;
    }
}

pub fn percent_decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or_default();
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Escapes every byte but the unreserved characters, as a signature needs it.
pub fn percent_encode(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Arc<[u8]>,
}

impl Response {
    pub fn new(status: u16, body: impl AsRef<[u8]>) -> Response {
        Response { status, headers: Vec::new(), body: body.as_ref().into() }
    }

    pub fn empty(status: u16) -> Response {
        Response::new(status, "")
    }

    pub fn xml(status: u16, root: &str, content: &str) -> Response {
        // S3 gives every document a namespace, except for an error.
        let namespace = if root == "Error" {
            ""
        } else {
            r#" xmlns="http://s3.amazonaws.com/doc/2006-03-01/""#
        };
        let declaration = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
        Response::new(status, format!("{declaration}\n<{root}{namespace}>{content}</{root}>"))
            .with_header("Content-Type", "application/xml")
    }

    pub fn error(status: u16, code: &str, message: &str) -> Response {
        Response::xml(status, "Error", &(element("Code", code) + &element("Message", message)))
    }

    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Response {
        self.headers.push((name, value.into()));
        self
    }

    /// The status line and the headers.
    pub fn head(&self) -> String {
        let mut head = format!("HTTP/1.1 {} Mock\r\nServer: MockS3\r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        if self.status != 204 {
            head += &format!("Content-Length: {}\r\n", self.body.len());
        }
        head + "\r\n"
    }
}

/// An XML element that holds text.
pub fn element(name: &str, text: impl ToString) -> String {
    let escaped =
        text.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    format!("<{name}>{escaped}</{name}>")
}
