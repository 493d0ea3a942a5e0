//! Memory that direct I/O accepts.

use std::io;
use std::ptr::NonNull;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Zeroed, page-aligned memory, already faulted in.
#[derive(Debug)]
pub struct Pages {
    mapping: NonNull<u8>,
    mapped_bytes: usize,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: `Pages` owns its mapping and hands out only raw pointers; whoever uses them must
// arrange exclusive access.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub fn new(len: usize) -> io::Result<Self> {
        let len = len.max(1).next_multiple_of(rustix::param::page_size());
        // On huge pages a large block is one segment for the device instead of hundreds.
        let align = if len >= HUGE_PAGE_BYTES / 2 { HUGE_PAGE_BYTES } else { 1 };
        let spanned = len.next_multiple_of(align);
        let mapped_bytes = spanned + align - 1;
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice aliases nothing.
        let mapping = unsafe {
            mmap_anonymous(std::ptr::null_mut(), mapped_bytes, protection, MapFlags::PRIVATE)
        }?;
        let mapping = NonNull::new(mapping.cast::<u8>()).ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: the mapping has `align - 1` spare bytes, so `spanned` bytes from the aligned
        // start lie within it, and nothing else refers to them yet.
        let start = unsafe {
            let start =
                mapping.add(mapping.addr().get().next_multiple_of(align) - mapping.addr().get());
            if align > 1 {
                // Only a hint: ordinary pages work too.
                let _ = madvise(start.as_ptr().cast(), spanned, Advice::LinuxHugepage);
            }
            start.write_bytes(0, len);
            start
        };
        Ok(Pages { mapping, mapped_bytes, start, len })
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn len_bytes(&self) -> usize {
        self.len
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `new`, and pointers into it may not outlive `self`.
        let _ = unsafe { munmap(self.mapping.as_ptr().cast(), self.mapped_bytes) };
    }
}
