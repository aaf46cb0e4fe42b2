//! Parses the stack traces of Java, .NET, Python, Node, Go, Ruby, PHP and Rust into causes and frames.

use nixie_api::{Cause, Failure, Frame};

const LIBRARY_FUNCTIONS: [&str; 24] = [
    "java.",
    "javax.",
    "jakarta.",
    "jdk.",
    "sun.",
    "com.sun.",
    "kotlin",
    "scala.",
    "org.springframework.",
    "org.apache.",
    "org.hibernate.",
    "com.fasterxml.",
    "com.rabbitmq.",
    "io.netty.",
    "reactor.",
    "System.",
    "Microsoft.",
    "Newtonsoft.",
    "MassTransit.",
    "NServiceBus.",
    "Rebus.",
    "EasyNetQ.",
    "Wolverine.",
    "runtime.",
];
const LIBRARY_PLACES: [&str; 13] = [
    "site-packages",
    "dist-packages",
    "/lib/python",
    "node_modules",
    "node:",
    "/vendor/",
    "/usr/share/php/",
    "/gems/",
    "/lib/ruby/",
    "/pkg/mod/",
    "/go/src/",
    "/rustc/",
    "/registry/src/",
];

/// Parses the trace, and makes the type and the text tell of its root cause.
pub fn complete(failure: &mut Failure) {
    failure.causes = failure.trace.as_deref().map(causes).unwrap_or_default();
    let Some((root, wrappers)) = failure.causes.split_first() else { return };
    let tells_of = |cause: &Cause| {
        let texts = failure.message.as_ref().zip(cause.message.as_ref());
        texts.is_some_and(|(told, text)| {
            told.lines().next().is_some_and(|told| told.ends_with(text))
        })
    };
    let tells_of_a_wrapper = wrappers.iter().any(tells_of) && !tells_of(root);
    match (&failure.kind, &mut failure.message) {
        (Some(kind), Some(told)) if tells_of_a_wrapper && root.kind.as_ref() != Some(kind) => {
            let root = [&root.kind, &root.message].into_iter().flatten().map(String::as_str);
            let root = format!(" (caused by {})", Vec::from_iter(root).join(": "));
            told.insert_str(told.find(['\r', '\n']).unwrap_or(told.len()), &root);
        }
        (_, told) if tells_of_a_wrapper || told.is_none() => told.clone_from(&root.message),
        _ => {}
    }
    failure.kind = failure.kind.take().or(root.kind.clone());
}

/// The root cause first, and in each its innermost frame first.
fn causes(trace: &str) -> Vec<Cause> {
    let lines: Vec<_> = trace.lines().filter(|line| !line.trim().is_empty()).collect();
    let has = |sign: fn(&str) -> bool| lines.iter().copied().any(sign);
    if has(|line| line.contains("+ Exception Group Traceback (")) {
        python_group(&lines)
    } else if has(|line| line.starts_with("Traceback (")) {
        python(&lines)
    } else if has(|line| line.starts_with("goroutine ")) {
        vec![go(&lines)]
    } else if has(|line| line.starts_with("#0 ")) {
        php(&lines)
    } else if has(|line| line.contains(".rb:") && line.contains(":in ")) {
        ruby(&lines)
    } else if has(|line| line.trim().starts_with("at ") && line.contains(".rs:")) {
        vec![rust(&lines)]
    } else {
        with_at_frames(&lines)
    }
}

/// Java, .NET and Node name the outermost exception first.
fn with_at_frames(lines: &[&str]) -> Vec<Cause> {
    let (mut causes, mut current) = (Vec::<Cause>::new(), 0);
    let mut is_suppressed = false;
    for indented in lines {
        let line = indented.trim();
        // Java indents what went wrong while cleaning up, which is no cause.
        is_suppressed = line.starts_with("Suppressed: ")
            || (is_suppressed && !indented.starts_with("Caused by: "));
        if is_suppressed {
            continue;
        }
        if let Some(call) = line.strip_prefix("at ") {
            if causes.is_empty() {
                causes.push(Cause::default());
            }
            causes[current].frames.push(at_frame(call));
        } else if line.starts_with("--- End of inner exception") {
            // .NET lists the inner exception's frames before the outer one's.
            current = current.saturating_sub(1);
        } else if let Some(headings) = (["Caused by: ", "[cause]: ", "---> "].iter())
            .find_map(|mark| line.strip_prefix(mark))
            .or(causes.is_empty().then_some(line))
        {
            causes.extend(headings.split(" ---> ").map(heading));
            current = causes.len() - 1;
        }
    }
    causes.reverse();
    causes
}

fn at_frame(call: &str) -> Frame {
    let call = call.trim_end_matches(" {");
    if let Some((function, place)) = call.split_once(") in ") {
        return frame(function.split('(').next().unwrap_or_default(), place);
    }
    match call.split_once('(') {
        // Java may put a module before the class.
        Some((function, place)) => {
            let place = place.split(')').next().filter(|place| place.contains([':', '/']));
            frame(function.rsplit('/').next().unwrap_or_default(), place.unwrap_or_default())
        }
        None => frame("", call),
    }
}

/// The cause comes first, each exception after its frames, and those outermost first.
fn python(lines: &[&str]) -> Vec<Cause> {
    let (mut causes, mut frames, mut awaits_exception) = (Vec::new(), Vec::new(), false);
    for line in lines {
        if let Some((file, rest)) =
            line.strip_prefix("  File \"").and_then(|call| call.split_once("\", line "))
        {
            let (number, function) = rest.split_once(", in ").unwrap_or((rest, ""));
            frames.push(frame(function, &format!("{file}:{number}")));
        } else if line.starts_with("Traceback (") {
            awaits_exception = true;
        } else if line.starts_with("During handling of the above") {
            // That one was handled. Only `raise … from` names a cause.
            causes.clear();
        } else if !line.starts_with(' ') && std::mem::take(&mut awaits_exception) {
            causes.push(Cause { frames: frames.drain(..).rev().collect(), ..heading(line) });
        }
    }
    causes
}

/// A group lists its members after itself, behind a margin. The first stands for them all.
fn python_group(lines: &[&str]) -> Vec<Cause> {
    let is_divider = |line: &&str| line.trim_start().starts_with("+-");
    let member = |part: &[&str]| {
        let inside = part.iter().filter_map(|line| line.trim_start().strip_prefix("| "));
        python(&Vec::from_iter(["Traceback ("].into_iter().chain(inside)))
    };
    let mut causes = Vec::new();
    for part in lines.split(is_divider).map(member) {
        let is_group = |cause: &Cause| cause.kind.as_ref().is_some_and(|k| k.ends_with("Group"));
        let is_innermost = !part.last().is_none_or(is_group);
        causes.splice(..0, part);
        if is_innermost {
            break;
        }
    }
    causes
}

fn go(lines: &[&str]) -> Cause {
    let calls = lines.windows(2).filter(|pair| pair[1].starts_with('\t'));
    let call = |pair: &[&str]| {
        let function = pair[0].rsplit_once('(').map_or(pair[0], |(function, _)| function);
        frame(function, pair[1].split(" +0x").next().unwrap_or_default())
    };
    let panic = lines.iter().find(|line| line.starts_with("panic: "));
    Cause { frames: calls.map(call).collect(), ..panic.copied().map(heading).unwrap_or_default() }
}

/// Each function is numbered, unless it was inlined, and has its place on the next line.
fn rust(lines: &[&str]) -> Cause {
    let call = |pair: &[&str]| {
        let place = pair[1].trim().strip_prefix("at ")?;
        let function = pair[0].split_once(": ").map_or(pair[0], |(_, function)| function);
        Some(frame(if function.trim().starts_with("at ") { "" } else { function }, place))
    };
    let said = lines.first().filter(|line| !line.trim().starts_with("0: "));
    let frames = lines.windows(2).filter_map(call).collect();
    Cause { frames, ..said.copied().map(heading).unwrap_or_default() }
}

/// The cause comes first, and each later exception after "Next".
fn php(lines: &[&str]) -> Vec<Cause> {
    let mut causes = Vec::<Cause>::new();
    for line in lines {
        if let Some((_, call)) = line.strip_prefix('#').and_then(|line| line.split_once(' ')) {
            if causes.is_empty() {
                causes.push(Cause::default());
            }
            if let (Some(cause), Some((place, function))) =
                (causes.last_mut(), call.split_once(": "))
            {
                cause.frames.push(frame(function.split('(').next().unwrap_or_default(), place));
            }
        } else if let Some(line) = line.strip_prefix("Next ").or(causes.is_empty().then_some(line))
        {
            let line = line.split_once("Uncaught ").map_or(line, |(_, rest)| rest);
            causes.push(heading(line.rsplit_once(" in /").map_or(line, |(words, _)| words)));
        }
    }
    causes
}

/// The first frame carries the exception, as in `a.rb:1:in 'pay': no (Timeout::Error)`.
fn ruby(lines: &[&str]) -> Vec<Cause> {
    let mut causes = Vec::<Cause>::new();
    for line in lines {
        let Some((place, rest)) = line.trim().trim_start_matches("from ").split_once(":in ") else {
            continue;
        };
        let (function, said) = rest.split_once("': ").unwrap_or((rest, ""));
        if let Some((message, kind)) =
            said.strip_suffix(')').and_then(|said| said.rsplit_once(" ("))
        {
            causes.push(Cause {
                kind: Some(kind.into()),
                message: Some(message.into()),
                frames: Vec::new(),
            });
        } else if causes.is_empty() {
            causes.push(Cause::default());
        }
        causes
            .last_mut()
            .into_iter()
            .for_each(|cause| cause.frames.push(frame(function.trim_matches(['`', '\'']), place)));
    }
    causes.reverse();
    causes
}

/// Reads `Type: text`. Rebus puts a count and a time before the type.
fn heading(line: &str) -> Cause {
    let mut rest = line.trim();
    while !rest.is_empty() {
        let (piece, text) = rest.split_once(": ").unwrap_or((rest.trim_end_matches(':'), ""));
        let is_first = rest.len() == line.trim().len();
        let is_name =
            piece.starts_with(char::is_alphabetic) && !piece.contains(char::is_whitespace);
        if is_name && (is_first || piece.ends_with("Exception") || piece.ends_with("Error")) {
            let message = (!text.is_empty()).then(|| text.to_owned());
            return Cause { kind: Some(piece.to_owned()), message, frames: Vec::new() };
        }
        rest = text;
    }
    Cause { message: Some(line.trim().to_owned()), ..Cause::default() }
}

fn frame(function: &str, place: &str) -> Frame {
    let (function, place) = (function.trim(), place.trim());
    let library = LIBRARY_FUNCTIONS.iter().any(|prefix| function.starts_with(prefix))
        || LIBRARY_PLACES.iter().any(|part| place.contains(part));
    Frame { function: function.to_owned(), place: place.to_owned(), library }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cause as "type: text @ its top application frame".
    fn outline(trace: &str) -> Vec<String> {
        let line = |Cause { kind, message, frames }: Cause| {
            let top = frames
                .iter()
                .find(|frame| !frame.library)
                .map(|frame| format!("{} {}", frame.function, frame.place));
            let [kind, message, top] = [kind, message, top].map(Option::unwrap_or_default);
            format!("{kind}: {message} @ {top}")
        };
        causes(trace).into_iter().map(line).collect()
    }

    #[test]
    fn each_language_gives_its_root_cause_first() {
        for (trace, expected) in [
            (
                "org.x.Wrapper: failed\n\tat org.springframework.A.b(A.java:1)\nCaused by: java.net.ConnectException: refused\n\
                 \tat java.base/sun.nio.Net.poll(Native Method)\n\tat com.shop.Pay.charge(Pay.java:42)\n\t... 3 more",
                &[
                    "java.net.ConnectException: refused @ com.shop.Pay.charge Pay.java:42",
                    "org.x.Wrapper: failed @ ",
                ][..],
            ),
            (
                "Shop.PayException: outer\r\n ---> System.TimeoutException: slow\r\n   at System.Net.Send(Int32 n)\r\n   \
                 at Shop.Bank.Call(String a) in /src/Bank.cs:line 7\r\n   --- End of inner exception stack trace ---\r\n   at Shop.Pay.Run()",
                &[
                    "System.TimeoutException: slow @ Shop.Bank.Call /src/Bank.cs:line 7",
                    "Shop.PayException: outer @ Shop.Pay.Run ",
                ],
            ),
            (
                "Traceback (most recent call last):\n  File \"pay.py\", line 3, in run\n    rate()\n  File \"rates.py\", line 9, in rate\n    x[k]\n  \
                 File \"/v/site-packages/d.py\", line 1, in get\nKeyError: 'XXX'\n\nThe above exception was the direct cause of the following exception:\n\n\
                 Traceback (most recent call last):\n  File \"pay.py\", line 5, in run\nValueError",
                &["KeyError: 'XXX' @ rate rates.py:9", "ValueError:  @ run pay.py:5"],
            ),
            (
                "Error: outer\n    at /app/main.js:1:2 {\n  [cause]: TypeError: x is null\n      at get (/app/node_modules/l/i.js:1:1)\n      at pay (/app/pay.js:4:9)\n}",
                &["TypeError: x is null @ pay /app/pay.js:4:9", "Error: outer @  /app/main.js:1:2"],
            ),
            (
                "panic: nil map\n\ngoroutine 7 [running]:\nruntime.gopanic({0x1})\n\t/usr/local/go/src/runtime/panic.go:1 +0x1\nshop.(*Pay).Run(0xc0)\n\t/app/pay.go:12 +0x1d",
                &["panic: nil map @ shop.(*Pay).Run /app/pay.go:12"],
            ),
            (
                "pay.rb:9:in 'run': outer (PayError)\n\tfrom main.rb:1:in '<main>'\n/x/gems/net.rb:2:in `get': slow (Timeout::Error)\n\tfrom pay.rb:7:in `call'",
                &["Timeout::Error: slow @ call pay.rb:7", "PayError: outer @ run pay.rb:9"],
            ),
            (
                "PDOException: gone in /app/vendor/db.php:3\nStack trace:\n#0 /app/vendor/db.php(3): PDO->query('x')\n#1 /app/Pay.php(8): Db->get()\n#2 {main}\n\n\
                 Next App\\PayError: outer in /app/Pay.php:9\nStack trace:\n#0 {main}",
                &["PDOException: gone @ Db->get /app/Pay.php(8)", "App\\PayError: outer @ "],
            ),
            (
                "Timeout: slow\n   0: std::rt::run\n      at /rustc/1/library/std/src/rt.rs:1:1\n   1: shop::pay\n      at ./src/pay.rs:4:9\n   2: _start",
                &["Timeout: slow @ shop::pay ./src/pay.rs:4:9"],
            ),
            (
                "Traceback (most recent call last):\nKeyError: 'a'\nDuring handling of the above exception, another exception occurred:\n\
                 Traceback (most recent call last):\n  File \"pay.py\", line 5, in run\nTimeoutError: slow",
                &["TimeoutError: slow @ run pay.py:5"],
            ),
            (
                "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 9, in main\n  | ExceptionGroup: tasks (2 sub-exceptions)\n  \
                 +-+---------------- 1 ----------------\n    | Traceback (most recent call last):\n    |   File \"a.py\", line 2, in pay\n    | KeyError: 'a'\n    \
                 +---------------- 2 ----------------\n    | OSError: no\n    +------------------------------------",
                &[
                    "KeyError: 'a' @ pay a.py:2",
                    "ExceptionGroup: tasks (2 sub-exceptions) @ main a.py:9",
                ],
            ),
            (
                "x.Outer: no\n\tat a.B.c(B.java:1)\n\tSuppressed: x.Closing\n\t\tat a.B.d(B.java:2)\n\tCaused by: x.Other\nCaused by: x.Root: why",
                &["x.Root: why @ ", "x.Outer: no @ a.B.c B.java:1"],
            ),
            ("No\n at /rustc/1/rt.rs:1:1\n at ./pay.rs:4:9", &["No:  @  ./pay.rs:4:9"]),
            ("   at Shop.Pay.Run()", &[":  @ Shop.Pay.Run "]),
        ] {
            assert_eq!(outline(trace), expected);
        }
    }
}
