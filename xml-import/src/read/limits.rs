//! Limits that must hold before parsing: the parser recurses for each level of nesting, and
//! compares each attribute of an element with every other.

/// Counts elements and includes alike. The format itself needs five levels.
const MAX_DEPTH: usize = 32;
const MAX_ATTRIBUTES: usize = 64;

pub(super) struct Excess {
    pub offset: usize,
    pub cause: String,
    pub fix: &'static str,
}

/// The first tag past a limit, in a text whose root stands `depth` levels down. What is malformed
/// is left to the parser, which stops there.
pub(super) fn first_excess(text: &str, mut depth: usize) -> Option<Excess> {
    let mut rest = text;
    loop {
        rest = &rest[rest.find('<')?..];
        let offset = text.len() - rest.len();
        let skipped = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>"), ("</", ">")];
        if let Some((start, end)) = skipped.into_iter().find(|(start, _)| rest.starts_with(start)) {
            depth = depth.saturating_sub(usize::from(start == "</"));
            rest = rest[start.len()..].split_once(end)?.1;
            continue;
        }
        if !rest[1..].starts_with(|c: char| !c.is_ascii() || c.is_alphabetic() || "_:".contains(c))
        {
            return None;
        }
        if depth >= MAX_DEPTH {
            let cause = format!("elements and includes nest more than {MAX_DEPTH} deep");
            return Some(Excess { offset, cause, fix: "flatten them" });
        }
        for attributes in 0.. {
            if attributes > MAX_ATTRIBUTES {
                let cause = format!("this element has more than {MAX_ATTRIBUTES} attributes");
                return Some(Excess { offset, cause, fix: "remove those that mean nothing" });
            }
            let (before, after) = rest.split_at(rest.find(['>', '"', '\''])?);
            let (found, after) = after.split_at(1);
            if found == ">" {
                depth += usize::from(!before.ends_with('/'));
                rest = after;
                break;
            }
            rest = after.split_once(found)?.1;
        }
    }
}
