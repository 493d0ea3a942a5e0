//! The words for a class of storage, and for figures that look like memory.

use iogauge_core::schema::v1::result::{MemorySign, QuickAnswer, StorageClass};

use crate::formatting::{Estimate, Quantity, optional_text};

pub fn class_name(class: StorageClass) -> &'static str {
    match class {
        StorageClass::HardDisk => "a hard disk",
        StorageClass::CappedVolume => "a capped volume",
        StorageClass::NetworkVolume => "a network volume",
        StorageClass::SataSsd => "a SATA SSD",
        StorageClass::NvmeSsd => "an NVMe SSD",
        StorageClass::MemoryOrCache => "memory or a cache",
    }
}

pub fn memory_name(quick: &QuickAnswer) -> &'static str {
    if quick.looks_like_host_memory { "the host's memory" } else { "memory or a cache" }
}

/// The figures that gave the class, or that fit none.
pub fn class_explanation(quick: &QuickAnswer) -> Option<String> {
    let figures = quick.class_figures?;
    let iops = |iops| Estimate::rough_text(Quantity::Iops, iops);
    let evidence = format!(
        "a typical single read takes about {}, 32 at once reach about {} IOPS, and large reads about {}",
        Estimate::rough_text(Quantity::Latency, figures.single_read_ns),
        iops(figures.random_read_iops),
        Estimate::rough_text(Quantity::Throughput, figures.large_read_bytes_per_s)
    );
    Some(match quick.behaves_like {
        // The warning about memory has these figures.
        Some(StorageClass::MemoryOrCache) => return None,
        Some(StorageClass::CappedVolume) => format!(
            "Different loads stop at one rate, as on a capped cloud or network volume: about {} \
             IOPS for random reads, {}and {} for one read at a time.",
            iops(figures.random_read_iops),
            optional_text(figures.random_write_iops, |it| format!("{} for writes, ", iops(it))),
            iops(figures.single_read_iops)
        ),
        Some(class) => format!("It behaves like {} because {evidence}.", class_name(class)),
        None => format!("No one class of storage fits these figures: {evidence}."),
    })
}

pub fn memory_warning(quick: &QuickAnswer) -> Option<String> {
    let read_time = optional_text(quick.class_figures, |figures| {
        format!(" (median {})", Estimate::rough_text(Quantity::Latency, figures.single_read_ns))
    });
    let sign = match quick.memory_sign? {
        MemorySign::MemoryBacked => {
            "The target is in memory, so it keeps nothing through a restart"
        }
        MemorySign::CachedReads => "The reads did not come from the device",
        MemorySign::FastReads => {
            &format!("A typical read{read_time} is faster than ordinary flash")
        }
        MemorySign::ReadsAsFastAsWrites => {
            &format!("A typical read{read_time} is as fast as a cached write, which flash is not")
        }
    };
    let consequence = if quick.looks_like_host_memory {
        "This is a virtual machine, so its host probably answers from memory. The disk behind it \
         may be far slower, and flushed data may not be on it"
    } else {
        "These figures may not describe a disk"
    };
    Some(format!("{sign}. {consequence}."))
}
