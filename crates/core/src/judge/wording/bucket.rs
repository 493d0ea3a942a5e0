//! The sentences of the checks on a bucket.

use super::phrases::{is_or_are, show_pct, subject, was_or_were};
use crate::judge::reason::{BucketReason, VerifiedBlocks};
use crate::schema::v1::result::Damage;
use crate::text::{counted, listed};
use crate::units::{grouped, show_bytes};

const RETRIES_ARE_TIMED: &str = "iogauge tried again, and the latency runs from the first attempt.";
const DISTRUST: &str = "Do not trust this store with data until you have found the cause.";

pub fn bucket(reason: &BucketReason) -> String {
    match reason {
        BucketReason::NoRequestEnded => "No request was answered in the measured time.".to_owned(),
        BucketReason::NotThrottled { sent_requests, throttled_in_warmup_requests } => format!(
            "The store throttled none of {}.{}",
            counted(*sent_requests, "request"),
            in_warmup(*throttled_in_warmup_requests, "it throttled")
        ),
        BucketReason::Throttled { sent_requests, throttled_requests, throttled_pct } => format!(
            "The store throttled {} of {} ({}) with 503 or 429. {RETRIES_ARE_TIMED} An application \
             that does not retry would have seen errors. Lower the `rate` or the `depth`, or have \
             the store's limit raised.",
            grouped(*throttled_requests),
            counted(*sent_requests, "request"),
            show_pct(*throttled_pct)
        ),
        BucketReason::NoRequestFailed { sent_requests, failed_in_warmup_requests } => format!(
            "None of {} failed.{}",
            counted(*sent_requests, "request"),
            in_warmup(*failed_in_warmup_requests, "the store failed")
        ),
        BucketReason::RequestsFailed { sent_requests, failed_requests } => format!(
            "{} of {} failed, with an error of the server, a reply that was cut short, a lost \
             connection or a timeout. {RETRIES_ARE_TIMED} Look at the logs of the store and of any \
             proxy before it.",
            grouped(*failed_requests),
            counted(*sent_requests, "request")
        ),
        BucketReason::OperationsFailed { failed_ops, failed_requests } => format!(
            "{} could not be completed, and {} failed. Look at the logs of the store and of any \
             proxy before it.",
            counted(*failed_ops, "operation"),
            counted(*failed_requests, "request")
        ),
        BucketReason::NothingLookedUp => "No read, stat or listing completed.".to_owned(),
        BucketReason::AllFound { lookup_ops } => format!(
            "{} looked for objects whose writes the store had acknowledged, and none was missing. \
             Objects are picked at random, so only some were read just after their write.",
            counted(*lookup_ops, "operation")
        ),
        BucketReason::NotFound { missing_ops } => format!(
            "{} did not find an object whose write the store had acknowledged. An application that \
             reads what it has just written would have failed. Look at the store's replication, \
             and at any cache or load balancer before it.",
            counted(*missing_ops, "operation")
        ),
        BucketReason::ConnectionsSufficed { stream, connection_count, waiting_pct } => format!(
            "{} kept its {} alive, and waiting for a free one made up {} of the latency.",
            subject(stream),
            counted(*connection_count, "connection"),
            show_pct(*waiting_pct)
        ),
        BucketReason::WaitedForConnections { stream, connection_count, waiting_pct } => format!(
            "{} had {}, and waiting for a free one made up {} of the latency. Raise the `depth`. If \
             that does not help, the store itself is too slow for this rate.",
            subject(stream),
            counted(*connection_count, "connection"),
            show_pct(*waiting_pct)
        ),
        BucketReason::AllConnectionsBusy { stream, connection_count } => format!(
            "{} kept its {connection_count} connections alive and busy, so one run cannot show \
             whether they or the store set the speed. To find out, use `iogauge sweep` with `--vary \
             depth=16,64,256`.",
            subject(stream)
        ),
        BucketReason::OneRequestAtATime { stream } => format!(
            "{} sent one request at a time, as requested, and kept its connection alive.",
            subject(stream)
        ),
        BucketReason::Reconnected {
            stream,
            opened_connection_count,
            sent_requests,
            connecting_pct,
        } => format!(
            "{} had to open {} for {}, which took {} of the service time. Let the store, and any \
             proxy before it, keep connections alive.",
            subject(stream),
            counted(*opened_connection_count, "connection"),
            counted(*sent_requests, "request"),
            show_pct(*connecting_pct)
        ),
        BucketReason::CacheUnseen { working_set_bytes } => format!(
            "Every read went to the store, but a client cannot see whether the store's disks or its \
             cache answered. The objects had {} in all. To test the disks, use a `size` well above \
             the memory of the store's servers.",
            show_bytes(*working_set_bytes)
        ),
        BucketReason::ObjectsIntact { objects, overwritten_unread_blocks } => {
            let mut message = format!("{}, and none was wrong or stale.", checked_reads(objects));
            if *overwritten_unread_blocks > 0 {
                message += &format!(
                    " The check leaves out {} that {} replaced before being read.",
                    counted(*overwritten_unread_blocks, "write"),
                    was_or_were(*overwritten_unread_blocks)
                );
            }
            message
        }
        BucketReason::ObjectsDamaged { objects, damaged_blocks, examples } => {
            let mut descriptions: Vec<String> = examples.iter().map(Damage::to_string).collect();
            if *damaged_blocks > examples.len() as u64 {
                descriptions.push("and more, which --json lists".to_owned());
            }
            format!(
                "iogauge found {}: {}. In all, {}. {DISTRUST}",
                counted(*damaged_blocks, "damaged object"),
                descriptions.join("; "),
                checked_reads(objects)
            )
        }
        BucketReason::WrongAnswers { wrong_ops, stale_ops } => {
            format!("{} {DISTRUST}", wrong_answers(*wrong_ops, *stale_ops))
        }
        BucketReason::NeverReadBack => "The run ended before it read its objects back.".to_owned(),
    }
}

pub fn summary(reason: &BucketReason) -> Option<String> {
    Some(match reason {
        BucketReason::Throttled { throttled_pct, .. } => {
            format!("The store throttled {} of the requests.", show_pct(*throttled_pct))
        }
        BucketReason::RequestsFailed { failed_requests, .. } => {
            format!("{} failed and had to be sent again.", counted(*failed_requests, "request"))
        }
        BucketReason::OperationsFailed { failed_ops, .. } => {
            format!("{} could not be completed.", counted(*failed_ops, "operation"))
        }
        BucketReason::WaitedForConnections { waiting_pct, .. } => format!(
            "Waiting for a free connection made up {} of the latency.",
            show_pct(*waiting_pct)
        ),
        BucketReason::AllConnectionsBusy { .. } => {
            "With more requests at once, the store may be faster.".to_owned()
        }
        BucketReason::Reconnected { .. } => {
            "The connections were not kept alive, which made the requests slower.".to_owned()
        }
        BucketReason::CacheUnseen { .. } => {
            "The store may have served the reads from its cache.".to_owned()
        }
        BucketReason::ObjectsDamaged { damaged_blocks, .. } => format!(
            "The data is corrupt: {} {} damaged.",
            counted(*damaged_blocks, "object"),
            is_or_are(*damaged_blocks)
        ),
        BucketReason::WrongAnswers { wrong_ops, stale_ops } => {
            wrong_answers(*wrong_ops, *stale_ops)
        }
        _ => return None,
    })
}

fn in_warmup(request_count: u64, event: &str) -> String {
    if request_count == 0 {
        return String::new();
    }
    format!(" In the warm-up, {event} {}.", counted(request_count, "request"))
}

fn checked_reads(objects: &VerifiedBlocks) -> String {
    let count = objects.checked_blocks;
    format!("{} {} compared with what had been written", counted(count, "read"), was_or_were(count))
}

fn wrong_answers(wrong_ops: u64, stale_ops: u64) -> String {
    let mut problems = Vec::new();
    if wrong_ops > 0 {
        problems.push(format!("the wrong size or content in {}", counted(wrong_ops, "answer")));
    }
    if stale_ops > 0 {
        problems.push(format!("an earlier write's content in {}", counted(stale_ops, "answer")));
    }
    format!("The store gave {}.", listed(&problems))
}
