//! The numbers and times in traces.

use std::ops::ControlFlow;

use iogauge_core::Refusal;
use iogauge_core::observe::TracedOp;
use iogauge_core::workload::OpKind;
use iogauge_formats::TextInput;
use iogauge_formats::traces::{self, TraceFormat};

use crate::support::assert_contains_all;

/// The operations, and all the notes in one text.
fn read(text: &str) -> Result<(Vec<TracedOp>, String), Refusal> {
    let mut operations = Vec::new();
    let format = TraceFormat::detect(text).unwrap();
    let summary =
        traces::read(format, TextInput::new("trace", text.as_bytes())?, &mut |_, operation| {
            operations.push(operation);
            ControlFlow::Continue(())
        })?;
    Ok((operations, summary.notes.concat()))
}

#[test]
fn every_spelling_of_a_request_gives_the_same_operation() {
    let expected = TracedOp::new(OpKind::Read, Some(250_000_000), Some(1_048_576), 4096);
    for text in [
        "time_s,type,offset,size\n0.25,read,1048576.0,4096.0\n",
        "time_s,type,offset,size\n2.5e-01,read,\"1,048,576\",\"4,096\"\n",
        "time_ms,type,offset,size\n2.5E+02,read,1048576,4096\n",
        "size;time_s;type;offset\n4.096;0,25;read;1.048.576\n",
        "time_ms;type;offset;size\n250;read;1048576;4.096\n",
        "time_ms,type,offset,size\n250,read,1 MiB,4K\n",
        "time_ms,type,lba,size_kb\n250,0x28,2048,4\n",
    ] {
        assert_eq!(read(text).unwrap().0, [expected], "{text}");
    }
}

#[test]
fn a_request_that_has_lost_digits_is_refused() {
    for row in ["1,read,1.23457E+11,4096", "1,read,0,", "1,read,0,4096.5", "1,40,0,4096"] {
        let refusal = read(&format!("time_s,type,offset,size\n{row}\n2,read,0,512\n")).unwrap_err();
        assert_contains_all(&refusal.to_string(), &["cannot be read", "line 2"]);
    }
}

#[test]
fn scsi_opcodes_are_kinds_of_operation() {
    let rows = "1,70,28,512,9\n1,70,12,36,0\n1,71,8A,512,9\n1,72,35,,\n";
    let (operations, notes) = read(&format!("version,time,op,size,lbn\n{rows}")).unwrap();
    let kinds = Vec::from_iter(operations.iter().map(|operation| operation.kind));
    assert_eq!(kinds, [OpKind::Read, OpKind::Write, OpKind::Flush]);
    assert_eq!(operations[1].time_ns, Some(71_000_000_000));
    assert_contains_all(&notes, &["status in 1 line"]);
}

#[test]
fn blkparse_events_with_impossible_times_are_left_out() {
    let trace = |times: &[&str]| {
        String::from_iter(times.iter().map(|time| format!("8,0 0 1 {time} 7 Q W 8 + 8 [a]\n")))
    };
    let (operations, notes) =
        read(&trace(&["1400000000.5", "0.0", "1.0", "1400000000.6", "2.0"])).unwrap();
    let times_ns = Vec::from_iter(operations.iter().filter_map(|operation| operation.time_ns));
    assert_eq!(times_ns, [0, 1_000_000_000, 2_000_000_000]);
    assert_contains_all(&notes, &["in 2 lines", "line 1."]);

    let jumps_for_good = trace(&[["0.5"; 100].as_slice(), &["1400000000.5"; 101]].concat());
    assert_contains_all(&read(&jumps_for_good).unwrap_err().cause, &["does not come back"]);
}

#[test]
fn a_blkparse_event_with_a_space_in_its_device_number_is_refused() {
    let refusal = read("8,0 0 1 0.1 7 Q W 8 + 8 [a]\n8, 0 0 2 0.2 7 Q W 16 + 8 [a]\n").unwrap_err();
    assert_contains_all(&refusal.to_string(), &["cannot be read", "8, 0 0 2"]);
}

#[test]
fn process_monitor_names_the_times_that_it_could_not_read() {
    let text = "Time of Day,Operation,Result,Detail\n05:09.2,ReadFile,SUCCESS,Length: 512\n";
    assert_contains_all(&read(text).unwrap().1, &["time of day could not be read", "line 2"]);
}

#[test]
fn process_monitor_names_the_transfers_whose_operation_it_does_not_know() {
    let text = "Operation,Result,Detail\n\
                ReadFile,SUCCESS,\"Offset: 0, Length: 512\"\n\
                UnlockFileSingle,SUCCESS,\"Offset: 1, Length: 1\"\n\
                Write File,SUCCESS,\"Offset: 0, Length: 512\"\n";
    let (operations, notes) = read(text).unwrap();
    assert_eq!(operations.len(), 1);
    assert_contains_all(&notes, &["no known read or write, in 1 line", "line 4"]);
}
