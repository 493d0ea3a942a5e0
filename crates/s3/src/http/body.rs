//! The body of a request. That of an object is made piece by piece while it is sent.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::Range;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use hyper::body::{Body, Frame, SizeHint};

/// This is small enough to stay in a core's cache between being made and being sent.
const PIECE_BYTES: usize = 128 << 10;

thread_local! {
    /// The buffers of pieces that have been sent. Using them again saves clearing new memory.
    static SPARE_BUFFERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// The data of an object. It must give the same bytes each time, because a request may be repeated.
pub trait Content {
    /// Fills the buffer with the bytes from this offset on.
    fn fill(&self, offset: u64, buffer: &mut [u8]);

    /// Is told that the bytes before this offset have been handed to the connection.
    fn note_sent(&self, _offset: u64) {}
}

#[derive(Clone)]
pub enum RequestBody {
    Small(Bytes),
    Generated { content: Rc<dyn Content>, range: Range<u64> },
}

impl RequestBody {
    pub const EMPTY: RequestBody = RequestBody::Small(Bytes::new());

    pub fn remaining_bytes(&self) -> u64 {
        match self {
            RequestBody::Small(bytes) => bytes.len() as u64,
            RequestBody::Generated { range, .. } => range.end - range.start,
        }
    }
}

impl Body for RequestBody {
    type Data = Piece;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, Infallible>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let piece = match self.get_mut() {
            RequestBody::Small(bytes) => {
                let bytes = std::mem::take(bytes);
                Piece::new(bytes.len(), |buffer| buffer.copy_from_slice(&bytes))
            }
            RequestBody::Generated { content, range } => {
                content.note_sent(range.start);
                Piece::take_from(content.as_ref(), range)
            }
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.remaining_bytes() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.remaining_bytes())
    }
}

/// Makes a range of the content without sending it. Other requests go on between the pieces.
pub async fn for_each_piece(
    content: &dyn Content,
    mut range: Range<u64>,
    mut visit: impl FnMut(&[u8]),
) {
    while !range.is_empty() {
        visit(Piece::take_from(content, &mut range).chunk());
        if !range.is_empty() {
            tokio::task::yield_now().await;
        }
    }
}

pub struct Piece {
    buffer: Vec<u8>,
    unsent: Range<usize>,
}

impl Piece {
    fn new(bytes: usize, fill: impl FnOnce(&mut [u8])) -> Piece {
        let mut buffer = SPARE_BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default();
        if buffer.len() < bytes {
            buffer.resize(bytes, 0);
        }
        fill(&mut buffer[..bytes]);
        Piece { buffer, unsent: 0..bytes }
    }

    /// Makes the first piece of the range, and removes it from the range.
    fn take_from(content: &dyn Content, range: &mut Range<u64>) -> Piece {
        let offset = range.start;
        let bytes = (range.end - offset).min(PIECE_BYTES as u64);
        range.start += bytes;
        Piece::new(bytes as usize, |buffer| content.fill(offset, buffer))
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.unsent.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.buffer[self.unsent.clone()]
    }

    fn advance(&mut self, bytes: usize) {
        self.unsent.start += bytes;
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        // The list is gone only while the thread ends.
        let _ = SPARE_BUFFERS.try_with(|spare| spare.borrow_mut().push(buffer));
    }
}
