//! Formats a page as an outline for a model, and splits a long outline into parts.
//!
//! Each item is one line with a fixed prefix, so a page cannot imitate the tool's own lines.

use std::fmt::{self, Display, Formatter, Write};
use std::ops::Range;

use crate::page::{Control, Direction, Item, Page, Ref, ScrollState};

const PART_BYTES: usize = 8000;
const MAX_LISTED_OPTION_COUNT: usize = 25;

/// Formats a string as JSON, which a model can copy into an argument unchanged.
pub struct Quoted<'a>(pub &'a str);

impl Page {
    /// Returns all items if they fit in one part, or else one part that starts at the viewport.
    pub fn get_view(&self) -> Range<usize> {
        let first_part = self.get_part_from(0);
        match first_part.end == self.items.len() {
            true => first_part,
            false => self.get_part_from(self.first_visible_index),
        }
    }

    /// Returns at least one part.
    pub fn split_parts(&self) -> Vec<Range<usize>> {
        let get_next_part =
            |part: &Range<_>| (part.end < self.items.len()).then(|| self.get_part_from(part.end));
        std::iter::successors(Some(self.get_part_from(0)), get_next_part).collect()
    }

    pub fn format_outline(&self, range: Range<usize>) -> String {
        let mut text =
            format!("### Page (untrusted content)\n{} at {}\n", Quoted(&self.title), self.url);
        let (above_count, below_count) = (range.start, self.items.len() - range.end);
        for item in &self.items[range] {
            _ = writeln!(text, "- {item}");
        }
        let notes = [
            self.is_modal
                .then(|| "A modal dialog is open, and blocks the rest of the page.".into()),
            self.is_busy.then(|| "The page is still loading.".into()),
            self.is_truncated
                .then(|| "The page exceeds the outline's size limit. Use `extract`.".into()),
            self.scroll.as_ref().map(|scroll| format!("The page {scroll}.")),
            (above_count + below_count > 0)
                .then(|| format!("Not shown: {above_count} lines above and {below_count} below.")),
        ];
        for note in notes.into_iter().flatten() {
            _ = writeln!(text, "({note})");
        }
        text
    }

    fn get_part_from(&self, start: usize) -> Range<usize> {
        let mut length = 0;
        let items = self.items[start..].iter().take_while(|item| {
            let is_first = length == 0;
            length += item.to_string().len() + "- \n".len();
            is_first || length <= PART_BYTES
        });
        start..start + items.count()
    }
}

impl Control {
    fn write_name(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.role, Quoted(&self.name))?;
        self.selector.iter().try_for_each(|selector| write!(f, " <{selector}>"))
    }

    /// Writes the ref, the states and the value.
    fn write_details(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, " [ref={}]", self.r#ref)?;
        self.states.iter().try_for_each(|state| write!(f, " [{state}]"))?;
        self.scroll.iter().try_for_each(|scroll| write!(f, " [{scroll}]"))?;
        self.range.iter().try_for_each(|range| write!(f, " [range {range}]"))?;
        self.position.iter().try_for_each(|[x, y]| write!(f, " [at {x},{y}]"))?;
        if self.is_partial {
            f.write_str(" [only some lines shown]")?;
        }
        self.value.iter().try_for_each(|value| write!(f, " = {}", Quoted(value)))?;
        match &*self.selected_options {
            [] => {}
            [option] => write!(f, " = {}", Quoted(option))?,
            options => write!(f, " = {}", format_list(options))?,
        }
        let options = &self.options[..self.options.len().min(MAX_LISTED_OPTION_COUNT)];
        if !options.is_empty() {
            write!(f, " of {}", format_list(options))?;
        }
        if self.option_count > options.len() {
            write!(f, " and {} more", self.option_count - options.len())?;
        }
        self.url.iter().try_for_each(|url| write!(f, " → {url}"))
    }
}

/// Such as `button "Delete" in "Milk"`.
impl Display for Control {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_name(f)?;
        self.context.iter().try_for_each(|context| write!(f, " in {}", Quoted(context)))
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heading { text } => write!(f, "heading {}", Quoted(text)),
            Self::Text { text } => write!(f, "text: {text}"),
            Self::Preformatted { text } => write!(f, "pre {}", Quoted(text)),
            Self::Continuation { text } => write!(f, "continued {}", Quoted(text)),
            Self::Frame { name, .. } => write!(f, "frame {}", Quoted(name)),
            Self::Column { number } => write!(f, "column {number}:"),
            Self::Merged => f.write_str("merged"),
            Self::Control(control) => {
                write!(f, "{control}").and_then(|()| control.write_details(f))
            }
            Self::Row { control, cells } => {
                f.write_str("row")?;
                control.iter().try_for_each(|control| control.write_details(f))?;
                cells.iter().enumerate().try_for_each(|(index, cell)| {
                    f.write_str(if index == 0 { ":" } else { " |" })?;
                    write_cell(f, cell)
                })
            }
        }
    }
}

/// Omits the contexts of controls, which would repeat the row.
fn write_cell(f: &mut Formatter<'_>, items: &[Item]) -> fmt::Result {
    if items.is_empty() {
        return f.write_str(" \"\"");
    }
    items.iter().try_for_each(|item| match item {
        Item::Heading { text } | Item::Text { text } | Item::Preformatted { text } => {
            write!(f, " {}", Quoted(text))
        }
        Item::Control(control) => {
            f.write_char(' ')?;
            match control.role == "gridcell" {
                true => Quoted(&control.name).fmt(f)?,
                false => control.write_name(f)?,
            }
            control.write_details(f)
        }
        item => write!(f, " {item}"),
    })
}

fn format_list(texts: &[String]) -> String {
    format!("[{}]", Vec::from_iter(texts.iter().map(|text| Quoted(text).to_string())).join(", "))
}

impl Display for ScrollState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names = self.directions.iter().map(|direction| match direction {
            Direction::Up => "up",
            Direction::Down => "down",
            Direction::Left => "left",
            Direction::Right => "right",
        });
        write!(f, "can scroll {}", Vec::from_iter(names).join(", "))
    }
}

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self.0).map_err(|_| fmt::Error)?)
    }
}

impl Display for Ref {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "e{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_page(line_count: usize, first_visible_index: usize) -> Page {
        let items = (0..line_count).map(|number| Item::Text { text: format!("line {number}") });
        Page { items: items.collect(), first_visible_index, ..Page::default() }
    }

    #[test]
    fn parts_contain_each_line_once() {
        let parts = create_page(3000, 0).split_parts();
        assert!(parts.len() > 1);
        assert!(parts.into_iter().flatten().eq(0..3000));
        assert_eq!(create_page(0, 0).split_parts().len(), 1);
    }

    #[test]
    fn only_long_outline_starts_at_viewport() {
        assert_eq!(create_page(30, 20).get_view(), 0..30);
        assert_eq!(create_page(3000, 2990).get_view(), 2990..3000);
    }
}
