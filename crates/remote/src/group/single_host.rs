//! One run on a single host, whose evidence is passed on as it is.
//!
//! A sum of hosts has whole intervals only, and no counters of devices or CPUs. The short probes of
//! `xray` need all that the host has recorded.

use iogauge_core::Error;
use iogauge_core::judge::Evidence;
use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::schema::v1::evidence::Ending;
use iogauge_core::schema::v1::result::Status;
use iogauge_core::workload::Test;

use crate::agent_pool::AgentPool;
use crate::protocol::{Reply, Request};

pub fn run_on_single_host(
    pool: &mut AgentPool,
    test: &Test,
    seed: u64,
    sink: &mut dyn Sink,
    cancel: &Cancel,
) -> Result<Evidence, Error> {
    pool.check_not_lost(0..1)?;
    let test = Test { host_count: None, ..test.clone() };
    pool.agents()[0].send(&Request::Run { test: test.into(), seed });
    let mut started: Option<Evidence> = None;
    let mut ending = loop {
        let reply = pool.next_reply(sink, cancel).reply;
        let agent = &pool.agents()[0];
        match (reply, &mut started) {
            // This time has passed on any clock, so the host starts at once.
            (Reply::Ready, _) => agent.send(&Request::StartAt { monotonic_ns: i64::MIN / 2 }),
            (Reply::Started { setup, .. }, _) => {
                sink.event(Event::Started(&setup));
                started = Some(Evidence::new(*setup));
            }
            (Reply::Interval(sample), Some(evidence)) => {
                sink.event(Event::Second(&sample));
                sink.event(Event::Interval(&sample));
                evidence.push(&sample);
            }
            (Reply::Ended(ending), _) => break *ending,
            (Reply::Error(error), None) => return Err(error.on_host(&agent.name)),
            (Reply::Error(error), Some(_)) => {
                let error = Some(error.on_host(&agent.name).to_single_line());
                break Ending { status: Status::Failed, error, ..Ending::default() };
            }
            _ => {}
        }
    };
    if ending.status == Status::Interrupted && !cancel.is_requested() {
        ending.status = Status::Failed;
        ending.error = Some(format!("on {}, the agent was stopped", pool.agents()[0].name));
    }
    let mut evidence = started.ok_or_else(|| Error::Failed("the run never started".into()))?;
    sink.event(Event::Ended(&ending));
    evidence.ending = ending;
    Ok(evidence)
}
