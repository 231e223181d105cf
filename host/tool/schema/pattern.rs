//! Matches the `pattern` keyword in linear time, by simulating an NFA.
//!
//! zod and pydantic emit lookarounds, which `regex` refuses and `fancy-regex` backtracks on, and
//! neither crate can be interrupted. Here each lookaround takes one extra pass over the text, which
//! records the offsets at which it holds.

use std::collections::HashMap;
use std::sync::Arc;

use fancy_regex::{Assertion, Expr, LookAround};
use regex_syntax::hir::{Class, HirKind};

use super::meter::Meter;
use super::truncate_text;
use crate::limits::MAX_PATTERN_STATE_COUNT;

/// The index of [`State::Accept`].
const ACCEPT: usize = 0;
/// Case folding visits every character of a class.
const CASE_FOLDING_COST: usize = 2000;
const LINE_TERMINATORS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];
/// What `.` matches without the `s` flag. `jsonschema_regex` substitutes it even with that flag.
const DOT_CLASS: &str = r"[^\n\r\x{2028}\x{2029}]";

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("the pattern {0:?} is not a regular expression")]
    Syntax(String),
    #[error(
        "the pattern {0:?} has a backreference or another construct that cannot be matched in \
         linear time; remove it"
    )]
    Unsupported(String),
    #[error(
        "its patterns exceed the limit of {MAX_PATTERN_STATE_COUNT} states; use maxLength instead \
         of a large repetition count"
    )]
    TooLarge,
}

pub struct Pattern {
    states: Vec<State>,
    /// Each lookaround precedes those that contain it.
    lookarounds: Vec<Pass>,
    start: usize,
}

enum State {
    Accept,
    Character { class: CharacterClass, next: usize },
    Split(usize, usize),
    Anchor { holds_between: fn(&str, &str) -> bool, next: usize },
    Lookaround { index: usize, is_negated: bool, next: usize },
}

/// Sorted, inclusive ranges.
type CharacterClass = Arc<Vec<(char, char)>>;

#[derive(Clone, Copy)]
struct Pass {
    start: usize,
    /// A lookahead holds at each offset that a backward pass accepts.
    is_backward: bool,
}

/// Compiles the patterns of one schema, which share [`MAX_PATTERN_STATE_COUNT`].
#[derive(Default)]
pub struct PatternCompiler {
    patterns: HashMap<String, Arc<Pattern>>,
    classes: HashMap<String, CharacterClass>,
    total_cost: usize,
    // The pattern being compiled.
    source: String,
    states: Vec<State>,
    lookarounds: Vec<Pass>,
}

impl PatternCompiler {
    /// `source` has the syntax of ECMA-262.
    pub fn compile_pattern(&mut self, source: &str) -> Result<Arc<Pattern>, PatternError> {
        if let Some(pattern) = self.patterns.get(source) {
            return Ok(pattern.clone());
        }
        self.source = truncate_text(source.into(), 100);
        (self.states, self.lookarounds) = (vec![State::Accept], Vec::new());
        // The translation may parse the pattern again for each escape.
        self.charge_cost(source.len() * (1 + source.matches('\\').count()) / 64)?;
        let translated = jsonschema_regex::to_rust_regex(source).ok();
        let tree = translated
            .and_then(|translated| Expr::parse_tree(&translated.replace(DOT_CLASS, ".")).ok());
        let tree = tree.ok_or_else(|| PatternError::Syntax(self.source.clone()))?;
        let start = self.compile_expression(&tree.expr, ACCEPT, false)?;
        let (states, lookarounds) =
            (std::mem::take(&mut self.states), std::mem::take(&mut self.lookarounds));
        let pattern = Arc::new(Pattern { states, lookarounds, start });
        self.patterns.insert(source.into(), pattern.clone());
        Ok(pattern)
    }

    /// Returns the state that matches `expression` and then continues at `next`.
    fn compile_expression(
        &mut self,
        expression: &Expr,
        mut next: usize,
        is_backward: bool,
    ) -> Result<usize, PatternError> {
        let state = match expression {
            Expr::Empty => return self.charge_cost(1).map(|()| next),
            Expr::Group(child) => return self.compile_expression(child, next, is_backward),
            Expr::Concat(children) => {
                for child in order_for_compilation(children.iter(), is_backward) {
                    next = self.compile_expression(child, next, is_backward)?;
                }
                return Ok(next);
            }
            Expr::Literal { val, casei } if val.chars().count() != 1 => {
                let literals =
                    val.chars().map(|it| Expr::Literal { val: it.into(), casei: *casei });
                return self.compile_expression(
                    &Expr::Concat(literals.collect()),
                    next,
                    is_backward,
                );
            }
            Expr::Alt(children) => {
                let mut start = None;
                for child in children {
                    let branch = self.compile_expression(child, next, is_backward)?;
                    let split = start.map(|other| self.add_state(State::Split(branch, other)));
                    start = split.transpose()?.or(Some(branch));
                }
                return Ok(start.unwrap_or(next));
            }
            Expr::Repeat { child, lo, hi, .. } => {
                return self.compile_repetition(child, (*lo, *hi), next, is_backward);
            }
            Expr::Literal { .. }
            | Expr::Any { .. }
            | Expr::Delegate { .. }
            | Expr::Assertion(Assertion::LeftWordBoundary | Assertion::RightWordBoundary) => {
                State::Character { class: self.compile_class(expression)?, next }
            }
            Expr::Assertion(assertion) if let Some(holds_between) = get_anchor(*assertion) => {
                State::Anchor { holds_between, next }
            }
            Expr::LookAround(child, kind) => {
                let is_backward = matches!(kind, LookAround::LookAhead | LookAround::LookAheadNeg);
                let start = self.compile_expression(child, ACCEPT, is_backward)?;
                self.lookarounds.push(Pass { start, is_backward });
                let is_negated =
                    matches!(kind, LookAround::LookAheadNeg | LookAround::LookBehindNeg);
                State::Lookaround { index: self.lookarounds.len() - 1, is_negated, next }
            }
            _ => return Err(PatternError::Unsupported(self.source.clone())),
        };
        self.add_state(state)
    }

    fn compile_repetition(
        &mut self,
        child: &Expr,
        (min_count, max_count): (usize, usize),
        next: usize,
        is_backward: bool,
    ) -> Result<usize, PatternError> {
        self.charge_cost(1)?;
        let mut start = next;
        if max_count == usize::MAX {
            start = self.add_state(State::Accept)?;
            let body = self.compile_expression(child, start, is_backward)?;
            self.states[start] = State::Split(body, next);
        } else {
            for _ in min_count..max_count {
                let body = self.compile_expression(child, start, is_backward)?;
                start = self.add_state(State::Split(body, next))?;
            }
        }
        (0..min_count)
            .try_fold(start, |start, _| self.compile_expression(child, start, is_backward))
    }

    /// `expression` matches one character.
    fn compile_class(&mut self, expression: &Expr) -> Result<CharacterClass, PatternError> {
        let mut source = String::new();
        match expression {
            Expr::Any { newline: false, .. } => source.push_str(DOT_CLASS),
            // These are `\<` and `\>`, which are literals in ECMA-262.
            Expr::Assertion(Assertion::LeftWordBoundary) => source.push('<'),
            Expr::Assertion(Assertion::RightWordBoundary) => source.push('>'),
            _ => expression.to_str(&mut source, 0),
        }
        self.charge_cost(source.len() / 256)?;
        if let Some(class) = self.classes.get(&source) {
            return Ok(class.clone());
        }
        if let Expr::Delegate { casei: true, .. } = expression {
            self.charge_cost(CASE_FOLDING_COST * source.matches(['[', 'p', 'P']).count())?;
        }
        let hir = regex_syntax::parse(&source);
        let ranges = match hir.map_err(|_| PatternError::Syntax(self.source.clone()))?.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                class.iter().map(|range| (range.start(), range.end())).collect()
            }
            HirKind::Class(class) if class.is_empty() => Vec::new(),
            HirKind::Literal(literal) => {
                String::from_utf8_lossy(&literal.0).chars().map(|it| (it, it)).collect()
            }
            _ => return Err(PatternError::Unsupported(self.source.clone())),
        };
        self.charge_cost(ranges.len())?;
        Ok(self.classes.entry(source).or_insert(Arc::new(ranges)).clone())
    }

    fn add_state(&mut self, state: State) -> Result<usize, PatternError> {
        self.states.push(state);
        self.charge_cost(1).map(|()| self.states.len() - 1)
    }

    /// One unit of `cost` is about the time and memory of one state.
    fn charge_cost(&mut self, cost: usize) -> Result<(), PatternError> {
        self.total_cost += cost;
        (self.total_cost <= MAX_PATTERN_STATE_COUNT).then_some(()).ok_or(PatternError::TooLarge)
    }
}

/// A state needs the index of its successor, so the last item to match is compiled first.
fn order_for_compilation<T>(items: impl Iterator<Item = T>, is_backward: bool) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    if !is_backward {
        items.reverse();
    }
    items
}

/// Returns a predicate on the text before and after an offset.
fn get_anchor(assertion: Assertion) -> Option<fn(&str, &str) -> bool> {
    fn is_word(character: char) -> bool {
        character.is_ascii_alphanumeric() || character == '_'
    }
    Some(match assertion {
        Assertion::StartText => |before, _| before.is_empty(),
        Assertion::EndText => |_, after| after.is_empty(),
        Assertion::StartLine { .. } => {
            |before, _| before.is_empty() || before.ends_with(LINE_TERMINATORS)
        }
        Assertion::EndLine { .. } => {
            |_, after| after.is_empty() || after.starts_with(LINE_TERMINATORS)
        }
        Assertion::WordBoundary => |a, b| a.ends_with(is_word) != b.starts_with(is_word),
        Assertion::NotWordBoundary => |a, b| a.ends_with(is_word) == b.starts_with(is_word),
        _ => return None,
    })
}

impl Pattern {
    /// Returns true if the pattern matches anywhere in `text`.
    pub fn is_match(&self, text: &str, meter: &Meter) -> bool {
        let mut tables = Vec::new();
        for &pass in &self.lookarounds {
            let table = self.find_accepted_offsets(pass, text, &tables, meter);
            tables.push(table);
        }
        let pass = Pass { start: self.start, is_backward: false };
        self.find_accepted_offsets(pass, text, &tables, meter).contains(&true)
    }

    /// Returns, for each byte offset, whether a match that began at any offset ends there.
    /// `tables` holds the results of the earlier lookarounds.
    fn find_accepted_offsets(
        &self,
        Pass { start, is_backward }: Pass,
        text: &str,
        tables: &[Vec<bool>],
        meter: &Meter,
    ) -> Vec<bool> {
        meter.charge_steps(text.len() + self.states.len() / 16);
        let mut is_accepted = vec![false; text.len() + 1];
        let mut visit_offsets = vec![usize::MAX; self.states.len()];
        let (mut pending, mut advanced) = (Vec::new(), Vec::new());
        let mut offset = if is_backward { text.len() } else { 0 };
        loop {
            let (before, after) = text.split_at(offset);
            let character =
                if is_backward { before.chars().next_back() } else { after.chars().next() };
            let mut step_count = 0;
            pending.push(start);
            while let Some(index) = pending.pop() {
                if std::mem::replace(&mut visit_offsets[index], offset) == offset {
                    continue;
                }
                step_count += 1;
                match self.states[index] {
                    State::Accept => is_accepted[offset] = true,
                    State::Split(first, second) => pending.extend([first, second]),
                    State::Character { ref class, next }
                        if character.is_some_and(|it| contains_character(class, it)) =>
                    {
                        advanced.push(next);
                    }
                    State::Anchor { holds_between, next } if holds_between(before, after) => {
                        pending.push(next);
                    }
                    State::Lookaround { index, is_negated, next }
                        if tables[index][offset] != is_negated =>
                    {
                        pending.push(next);
                    }
                    _ => {}
                }
            }
            meter.charge_steps(step_count);
            let Some(length) = character.map(char::len_utf8) else { return is_accepted };
            offset = if is_backward { offset - length } else { offset + length };
            std::mem::swap(&mut pending, &mut advanced);
        }
    }
}

fn contains_character(ranges: &[(char, char)], character: char) -> bool {
    let index = ranges.partition_point(|&(_, last)| last < character);
    ranges.get(index).is_some_and(|&(first, _)| first <= character)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn is_match(source: &str, text: &str) -> bool {
        let pattern = PatternCompiler::default().compile_pattern(source).unwrap();
        pattern.is_match(text, &Meter::new_detached())
    }

    fn generate_pattern() -> impl Strategy<Value = String> {
        let atoms = ["a", "ab", "é", ".", "[ab]", "[^a]", "^", "$", r"\d", "(?<=a)", "(?<!ab)"];
        prop::sample::select(atoms.to_vec()).prop_map(String::from).prop_recursive(4, 16, 2, |it| {
            let templates =
                ["<>", "<>", "(?:<|>)", "(?:a<)*>", "(?:<b)+>", "(?:<.){1,2}>", "(?=<)>", "<(?!>)"];
            (prop::sample::select(templates.to_vec()), it.clone(), it).prop_map(
                |(template, left, right)| template.replace('>', &right).replacen('<', &left, 1),
            )
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_backtracking_engine(
            source in generate_pattern(),
            texts in prop::collection::vec("[ab1é]{0,6}", 20),
        ) {
            let oracle = fancy_regex::Regex::new(&source).unwrap();
            for text in texts {
                prop_assert_eq!(is_match(&source, &text), oracle.is_match(&text).unwrap(), "{}", text);
            }
        }
    }

    #[test]
    fn follows_ecma_syntax() {
        for (source, matching, other) in [
            (r"^\d\w$", "1_", "١a"),
            (r"\bcat\b", "écat!", "cats"),
            (r"^\p{L}{2,3}$", "éж", "éжzz"),
            (r"(?i)^straße[a-c]$", "STRAßEB", "strassea"),
            (r"^(?<year>\d{4})\u002d$", "2024-", "2024"),
            (r"(?<=^a+)b", "aab", "cab"),
            (r"^(?s:.).$", "\na", "a\r"),
            (r"(?m:^a$)", "\u{2028}a\r\n", "a b"),
            (r"^\<b\>$", "<b>", "b"),
        ] {
            assert!(is_match(source, matching) && !is_match(source, other), "{source}");
        }
    }

    #[test]
    fn step_count_is_linear_in_text_length() {
        let pattern = PatternCompiler::default().compile_pattern("^((?=a*)a+)+$").unwrap();
        let meter = Meter::new_detached();
        assert!(!pattern.is_match(&("a".repeat(10_000) + "!"), &meter));
        assert!(meter.get_step_count() < 20 * 10_000);
    }

    #[test]
    fn refuses_backreferences_and_large_repetitions() {
        let compile = |source| PatternCompiler::default().compile_pattern(source).err();
        assert!(matches!(compile(r"(a)\1"), Some(PatternError::Unsupported(_))));
        assert!(matches!(compile("(a{1000}){1000}"), Some(PatternError::TooLarge)));
        assert!(matches!(compile("((a{0}){99999}){99999}"), Some(PatternError::TooLarge)));
        assert!(matches!(compile("("), Some(PatternError::Syntax(_))));
    }
}
