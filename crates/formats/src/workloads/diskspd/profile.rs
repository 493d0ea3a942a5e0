//! DiskSpd's XML profile.

use iogauge_core::Refusal;
use iogauge_core::workload::Test;
use roxmltree::Node;

use super::{Span, Target};
use crate::line::decimal;
use crate::workloads::Surroundings;
use crate::workloads::parts::{Findings, check_count};
use crate::xml::{Xml, child, children, text};

const KNOWN: &str = "Path BlockSize StrideSize InterlockedSequential BaseFileOffset SequentialScan RandomAccess UseLargePages \
    RequestCount Random DisableAllCache DisableLocalCache DisableOSCache WriteThrough WriteBufferContent BurstSize ThinkTime \
    Throughput ThreadsPerFile FileSize MaxFileSize WriteRatio RandomRatio ThreadStride Distribution";
/// Elements that change the load, unless they have this value.
const IDLE: [(&str, &str); 5] = [
    ("TemporaryFile", "false"),
    ("MemoryMappedIo", "false"),
    ("ParallelAsyncIO", "false"),
    ("IOPriority", "3"),
    ("Weight", "1"),
];

pub fn read_profile(
    name: &str,
    text: &str,
    _: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Test>, Refusal> {
    let mut tests = Vec::new();
    for xml in Xml::all(name, text, "Profile")? {
        for span in spans(&xml, xml.root(), findings)? {
            check_count(tests.len(), &span.line)?;
            tests.push(span.test(findings)?);
        }
    }
    Ok(tests)
}

pub fn spans(
    xml: &Xml<'_>,
    profile: Node<'_, '_>,
    findings: &mut Findings,
) -> Result<Vec<Span>, Refusal> {
    let mut spans = Vec::new();
    for node in children(profile, "TimeSpans").flat_map(|all| children(all, "TimeSpan")) {
        let mut span = Span::new(xml.line(node));
        check_count(spans.len(), &span.line)?;
        span.duration_s = xml.number(node, "Duration")?.unwrap_or(span.duration_s);
        span.warmup_s = xml.number(node, "Warmup")?.unwrap_or(span.warmup_s);
        span.threads = xml.number(node, "ThreadCount")?.unwrap_or(0.0) as u32;
        span.depth =
            xml.number(node, "RequestCount")?.filter(|_| span.threads > 0).unwrap_or(0.0) as u32;
        for own in children(node, "Targets").flat_map(|all| children(all, "Target")) {
            let mut target = target(xml, own, findings)?;
            target.has_random_data |= is_on(node, "RandomWriteData");
            span.targets.push(target);
        }
        spans.push(span);
    }
    Ok(spans)
}

fn is_on(parent: Node<'_, '_>, name: &str) -> bool {
    text(parent, name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
}

fn target(xml: &Xml<'_>, node: Node<'_, '_>, findings: &mut Findings) -> Result<Target, Refusal> {
    let (usual, number) = (Target::default(), |name: &str| xml.number(node, name));
    let whole = |name: &str| Ok::<_, Refusal>(number(name)?.unwrap_or(0.0) as u64);
    let (alignment, throughput) = (number("Random")?, number("Throughput")?.unwrap_or(0.0));
    let is_in_iops =
        child(node, "Throughput").and_then(|own| own.attribute("unit")) == Some("IOPS");
    let pattern = child(node, "WriteBufferContent").and_then(|content| text(content, "Pattern"));
    let ranges = child(node, "Distribution").and_then(|own| own.first_element_child());
    let zone = |range: Node<'_, '_>| {
        let zone = range.attribute("IO").and_then(decimal).zip(range.text().and_then(decimal));
        zone.ok_or_else(|| {
            xml.line(range).bad_value(
                "Range",
                range.text().unwrap_or_default(),
                "<Range IO=\"90\">10</Range>",
            )
        })
    };
    let target = Target {
        path: text(node, "Path").unwrap_or_default().to_owned(),
        block_bytes: number("BlockSize")?.map_or(usual.block_bytes, |bytes| bytes as u64),
        write_pct: number("WriteRatio")?.unwrap_or(0.0),
        random_pct: number("RandomRatio")?.unwrap_or(if alignment.is_some() { 100.0 } else { 0.0 }),
        step_bytes: alignment
            .or(number("StrideSize")?)
            .map(|bytes| bytes as u64)
            .filter(|bytes| *bytes > 0),
        depth: number("RequestCount")?.map_or(usual.depth, |count| count as u32),
        threads: number("ThreadsPerFile")?.map_or(usual.threads, |count| count as u32),
        buffered: !["DisableOSCache", "DisableAllCache", "DisableLocalCache"]
            .iter()
            .any(|name| is_on(node, name)),
        write_through: is_on(node, "WriteThrough") || is_on(node, "DisableAllCache"),
        is_interlocked: is_on(node, "InterlockedSequential"),
        thread_stride_bytes: whole("ThreadStride")?,
        file_bytes: whole("FileSize")?,
        base_bytes: whole("BaseFileOffset")?,
        end_bytes: whole("MaxFileSize")?,
        rate_iops: if is_in_iops { throughput } else { 0.0 },
        bytes_per_ms: if is_in_iops { 0.0 } else { throughput },
        burst: whole("BurstSize")? as u32,
        think_ms: whole("ThinkTime")? as f64,
        zones: ranges
            .into_iter()
            .flat_map(|all| children(all, "Range"))
            .map(zone)
            .collect::<Result<_, _>>()?,
        has_zones_in_bytes: ranges.is_some_and(|all| all.has_tag_name("Absolute")),
        has_random_data: pattern == Some("random"),
    };
    if target.write_pct > 100.0 {
        return Err(xml.line(node).bad_value("WriteRatio", &target.write_pct.to_string(), "30"));
    }
    if pattern == Some("zero") && target.write_pct > 0.0 {
        findings.unmapped(
            &xml.line(node),
            "<Pattern>zero",
            "iogauge writes random data, not zeros",
        );
    }
    for other in node.children().filter(Node::is_element) {
        let own = (other.tag_name().name(), other.text().unwrap_or_default().trim());
        if !KNOWN.split(' ').any(|name| name == own.0)
            && !IDLE.contains(&own)
            && findings.unmapped.len() < 100
        {
            findings.unmapped(
                &xml.line(other),
                &format!("<{}>{}", own.0, own.1),
                "iogauge has no such option",
            );
        }
    }
    Ok(target)
}
