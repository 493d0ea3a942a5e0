//! vdbench's definitions, and the values of their parameters.

use std::collections::BTreeMap;
use std::rc::Rc;

use iogauge_core::Refusal;

use crate::line::{Line, decimal};
use crate::pattern;
use crate::workloads::Surroundings;
use crate::workloads::parts::{Findings, MAX_TESTS, check_count};

/// For each kind of definition: the parameters that are read or change no load, and those that
/// cannot be mapped. A name may be cut short, and is then the first that it starts.
const KINDS: [(&str, &str, &str); 7] = [
    (
        "",
        "compratio dedupratio dedupunit validate compressionseed port data_errors dataerrors swat startcmd start_cmd endcmd end_cmd heartbeat_error debug formatxfersize create_anchors formatsds report report_run_totals histogram auxreport monitor messagescan abort_failed_skew misc pattern_buffer showlba loop dedupsets",
        "pattern journal concatenatesds",
    ),
    ("hd", "system vdbench jvms shell user clients mount", ""),
    (
        "sd",
        "host hd lun count size threads hitarea offset align kstat instance journal openflags range",
        "replay resetlun resetbus streams",
    ),
    (
        "wd",
        "sd skew xfersize readpct rdpct range seekpct iorate host hd openflags threads",
        "hotband stride priority rhpct whpct user streams",
    ),
    (
        "fsd",
        "anchor journal host hd width depth sizes shared files distribution cleanup openflags log count",
        "wss workingsetsize total_size totalsize",
    ),
    (
        "fwd",
        "fsd readpct rdpct operation fileio fileselect xfersizes skew threads host hd openflags",
        "stopafter target",
    ),
    (
        "rd",
        "wd sd fwd fsd iorate fwdrate maxdata maxdataread maxdatawritten curve stopcurve elapsed interval warmup pause distribution startcmd start_cmd endcmd end_cmd format openflags mount hitarea operations xfersize threads rdpct seekpct compratio",
        "skew replay rhpct whpct depth width files sizes totalsize wss workingsetsize",
    ),
];

#[derive(Debug, Clone)]
pub struct Parameter {
    pub items: Vec<String>,
    pub line: Line,
    pub key: &'static str,
}

#[derive(Debug, Clone)]
pub struct Definition {
    pub kind: &'static str,
    pub name: String,
    pub line: Line,
    pub parameters: BTreeMap<&'static str, Rc<Parameter>>,
}

/// `k` to `t` are powers of 1024.
pub fn number(text: &str) -> Option<f64> {
    let text = text.to_lowercase();
    let scaled = "kmgt"
        .chars()
        .zip(1..)
        .find_map(|(unit, power)| Some((text.strip_suffix(unit)?, 1024f64.powi(power))));
    let (digits, scale) = scaled.unwrap_or((&text, 1.0));
    Some(decimal(digits)? * scale)
}

impl Parameter {
    pub fn bad(&self, example: &str) -> Refusal {
        let text = self.items.join(",");
        match pattern!(r"\$(\w+)").captures(&text) {
            Some(name) => self.line.refuse(
                format!("the variable {} is not set", &name[1]),
                format!(
                    "set it in the environment, as in {}=... iogauge ..., or write the value in",
                    &name[1]
                ),
            ),
            None => self.line.bad_value(self.key, &text, example),
        }
    }

    /// Also spells out `(10-50,10)`, and `(4k-64k,d)`, which doubles. Never empty.
    pub fn numbers(&self) -> Result<Vec<f64>, Refusal> {
        let (mut all, mut items) = (Vec::new(), self.items.iter());
        while let Some(item) = items.next() {
            let Some((from, to)) = item.split_once('-') else {
                all.push(number(item).ok_or_else(|| self.bad("8 or 64k"))?);
                continue;
            };
            let step = items
                .next()
                .and_then(|step| if step == "d" { Some(None) } else { number(step).map(Some) });
            let ((from, to), step) =
                number(from).zip(number(to)).zip(step).ok_or_else(|| self.bad("(10-100,10)"))?;
            let next = |value: &f64| {
                Some(step.map_or(value * 2.0, |step| value + step)).filter(|next| *next <= to)
            };
            all.extend(std::iter::successors(Some(from), next).take(MAX_TESTS + 1));
            check_count(all.len(), &self.line)?;
        }
        if all.is_empty() { Err(self.bad("8 or 64k")) } else { Ok(all) }
    }

    pub fn unmapped(&self, why: &str, findings: &mut Findings) {
        findings.unmapped(&self.line, &format!("{}={}", self.key, self.items.join(",")), why);
    }
}

impl Definition {
    pub fn get(&self, key: &str) -> Option<&Parameter> {
        self.parameters.get(key).map(|parameter| &**parameter)
    }

    pub fn word(&self, key: &str) -> Option<&str> {
        self.get(key)?.items.first().map(String::as_str)
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>, Refusal> {
        self.get(key).map(|parameter| Ok(parameter.numbers()?[0])).transpose()
    }

    pub fn pct(&self, key: &str) -> Result<Option<f64>, Refusal> {
        self.get(key)
            .map(|own| {
                own.numbers()?.into_iter().find(|pct| *pct <= 100.0).ok_or_else(|| own.bad("70"))
            })
            .transpose()
    }

    /// Here `m` is minutes.
    pub fn seconds(&self, key: &str) -> Result<Option<f64>, Refusal> {
        let read = |own: &Parameter| {
            iogauge_core::units::parse_seconds(&own.items.concat())
                .map_err(|_| own.bad("60, 5m or 1h"))
        };
        self.get(key).map(read).transpose()
    }

    /// The definitions of `kind` that this one names, where `*` and `?` match anything.
    pub fn members<'a>(
        &self,
        kind: &str,
        all: &'a [Definition],
    ) -> Result<Vec<&'a Definition>, Refusal> {
        let Some(names) = self.get(kind) else { return Ok(Vec::new()) };
        let glob =
            |name: &String| regex_lite::escape(name).replace(r"\*", ".*").replace(r"\?", ".");
        let pattern = regex_lite::Regex::new(&format!(
            "(?i)^({})$",
            Vec::from_iter(names.items.iter().map(glob)).join("|")
        ))
        .map_err(|_| names.bad("sd*"))?;
        let found = Vec::from_iter(
            all.iter().filter(|other| other.kind == kind && pattern.is_match(&other.name)),
        );
        match found.len() {
            1..=256 => Ok(found),
            0 => Err(names.line.refuse(
                format!("no `{kind}` is called {}", names.items.join(" or ")),
                "define it, or mend the name",
            )),
            _ if kind == "sd" => Ok(found),
            _ => Err(names.line.refuse(
                "this names more loads than the limit of 256 streams",
                "join those that are alike",
            )),
        }
    }
}

/// The file's `key=value` pairs. Whatever follows a space is a comment, unless a comma came before.
fn pairs(line: &Line, around: &dyn Surroundings) -> Vec<(String, Vec<String>)> {
    let text = pattern!(r"\$(\w+)").replace_all(&line.text, |name: &regex_lite::Captures<'_>| {
        around.variable(&name[1]).unwrap_or_else(|| name[0].to_owned())
    });
    let mut rest = &text[..];
    let pair = || {
        let parts =
            pattern!(r#"^(\w+)=(?:\(([^)]*)\)|("[^"]*"|[^,\s]*))(,\s*)?"#).captures(rest)?;
        rest = &rest[parts[0].len()..];
        let items = parts.get(2).map_or_else(
            || vec![parts[3].to_owned()],
            |list| list.as_str().split(',').map(|item| item.trim().to_owned()).collect(),
        );
        Some((parts[1].to_lowercase(), items))
    };
    std::iter::from_fn(pair).collect()
}

/// Joins a line whose parenthesis is still open with the next.
fn statements(lines: Vec<Line>) -> Result<Vec<Line>, Refusal> {
    let mut lines = lines
        .into_iter()
        .filter(|line| !line.text.starts_with(['*', '#', '/']))
        .take_while(|line| !line.text.eq_ignore_ascii_case("eof"));
    let mut statements = Vec::new();
    while let Some(line) = lines.next() {
        let mut text = line.text.to_string();
        while text.ends_with(',')
            && let Some(next) = lines.next()
        {
            text += &next.text;
        }
        if pattern!(r"^\w+=[^ ]*\([^)]*$").is_match(&text) {
            return Err(line.refuse(
                "a parenthesis is never closed",
                "close it; a line that goes on must end with a comma",
            ));
        }
        statements.push(Line { text: text.into(), ..line });
    }
    Ok(statements)
}

/// The first definition holds the general parameters.
pub fn definitions(
    lines: Vec<Line>,
    around: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Definition>, Refusal> {
    let (mut all, mut defaults) = (Vec::<Definition>::new(), BTreeMap::new());
    for line in statements(lines)? {
        let open = |kind, name: &str, parameters| Definition {
            kind,
            name: name.to_owned(),
            line: line.clone(),
            parameters,
        };
        all.extend(all.is_empty().then(|| open("", "", BTreeMap::new())));
        check_count(all.len(), &line)?;
        for (at, (typed, items)) in pairs(&line, around).into_iter().enumerate() {
            if let Some((kind, ..)) =
                KINDS.iter().find(|kind| at == 0 && kind.0 == typed.replace("host", "hd"))
            {
                defaults.extend(
                    all.pop_if(|last| last.name == "default")
                        .map(|last| (last.kind, last.parameters)),
                );
                all.push(open(
                    kind,
                    &items.concat(),
                    defaults.get(kind).cloned().unwrap_or_default(),
                ));
            } else if let Some(own) = all.last_mut() {
                set(own, &typed, items, &line, findings);
            }
        }
    }
    all.pop_if(|last| last.name == "default");
    Ok(all)
}

fn set(
    own: &mut Definition,
    typed: &str,
    items: Vec<String>,
    line: &Line,
    findings: &mut Findings,
) {
    let Some((_, known, unmapped)) = KINDS.iter().find(|kind| kind.0 == own.kind) else { return };
    let short = typed
        .strip_prefix("for")
        .filter(|_| own.kind == "rd" && typed != "format")
        .unwrap_or(typed);
    let find = |names: &'static str| {
        names
            .split(' ')
            .find(|name| *name == short)
            .or_else(|| names.split(' ').find(|name| short.len() > 1 && name.starts_with(short)))
    };
    let written = format!("{typed}={}", items.join(","));
    match find(known) {
        Some(key) if key.ends_with("cmd") => {
            findings.note(format!("This command is not run: {written}"))
        }
        Some(key) => {
            let key = if key == "readpct" { "rdpct" } else { key };
            own.parameters.insert(key, Rc::new(Parameter { items, line: line.clone(), key }));
        }
        None if items == ["0"] || items == ["no"] => {}
        None if find(unmapped).is_some() => {
            findings.unmapped(line, &written, "iogauge has no such option")
        }
        None => {
            findings.unmapped(line, &written, "this is not a known vdbench parameter in this place")
        }
    }
}
