//! Reads and writes the small XML documents of S3.

use roxmltree::{Document, Node};

use crate::Error;

/// Parses a reply whose root element must have this name.
pub fn parse<'a>(body: &'a [u8], root_name: &str) -> Result<Document<'a>, Error> {
    // While it completes an upload, S3 sends spaces to keep the connection alive.
    let text = std::str::from_utf8(body).map(str::trim_start).unwrap_or_default();
    match Document::parse(text) {
        Ok(document) if document.root_element().tag_name().name() == root_name => Ok(document),
        _ => Err(Error::BadReply(format!("it holds no complete {root_name}"))),
    }
}

/// Whether a body may be an `Error` document. This saves parsing every listing twice.
pub fn may_be_error(body: &[u8]) -> bool {
    let mut tags = body.split(|byte| *byte == b'<').skip(1);
    tags.find(|tag| !tag.starts_with(b"?")).is_some_and(|tag| tag.starts_with(b"Error"))
}

pub fn children<'a, 'text>(
    parent: Node<'a, 'text>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'text>> {
    parent.children().filter(move |child| child.tag_name().name() == name)
}

/// The text of the first child of this name, unless it is empty.
pub fn text_of<'a>(parent: Node<'a, '_>, name: &'static str) -> Option<&'a str> {
    children(parent, name).next()?.text().filter(|text| !text.is_empty())
}

pub fn element(name: &str, text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<{name}>{escaped}</{name}>")
}
