//! Infers a table's delimiter and header row from its first rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter;

use super::super::field_name::find_matches;
use super::row_reader::{Dialect, RawRow, RowReader};

/// On a tie the later one is used, because a comma is the likeliest to occur in text.
const CSV_DELIMITERS: [u8; 4] = *b",|;\t";

/// The start of a table.
pub struct Sample<'a> {
    pub bytes: &'a [u8],
    /// False if the table continues, so that the last row may be partial.
    pub is_complete: bool,
}

pub struct Layout {
    pub dialect: Dialect,
    /// The number of title rows above the header.
    pub header_index: usize,
    /// Whether the row at `header_index` may just as well be data or a title.
    pub is_ambiguous: bool,
}

impl Sample<'_> {
    /// A row that contains all `fields` is the header. Otherwise the rows' widths determine it.
    pub fn infer_layout(&self, default_delimiter: u8, fields: &[String]) -> Layout {
        let mut dialect = self.infer_dialect(default_delimiter);
        let rows = self.parse_rows(dialect);
        let has_fields = |row: &RawRow| {
            !fields.is_empty()
                && fields.iter().all(|field| !find_matches(&row.cells, field).is_empty())
        };
        let (inferred_index, is_ambiguous) = infer_header_index(&rows);
        let named_index = (rows.get(inferred_index).filter(|row| has_fields(row)))
            .map(|_| inferred_index)
            .or_else(|| rows.iter().position(has_fields));
        if named_index.is_some_and(|index| rows[index].cells.len() == 1) {
            dialect.delimiter = default_delimiter;
        }
        Layout {
            dialect,
            header_index: named_index.unwrap_or(inferred_index),
            // Lines of text contain `|` more often than a table with a title uses it.
            is_ambiguous: (is_ambiguous || (inferred_index > 0 && dialect.delimiter == b'|'))
                && fields.is_empty(),
        }
    }

    /// Selects the delimiter that leaves the fewest rows unsplit, and then the fewest irregular.
    /// Split rows are no measure: a wrong delimiter turns the lines of a quoted cell into rows.
    fn infer_dialect(&self, default_delimiter: u8) -> Dialect {
        let create_dialect = |delimiter| {
            let quoted = Dialect { delimiter, has_quoting: true };
            let has_literal_quotes =
                delimiter == b'\t' && self.parse_rows(quoted).iter().any(|row| row.is_misquoted);
            Dialect { delimiter, has_quoting: !has_literal_quotes }
        };
        let rate_delimiter = |delimiter| {
            let dialect = create_dialect(delimiter);
            let rows = self.parse_rows(dialect);
            let widths = rows.iter().map(|row| row.cells.len()).filter(|&width| width > 1);
            let split_count = widths.clone().count();
            let (width, frequency) = find_mode(widths)?;
            let defect_counts = (rows.len() - split_count, rows.len() - frequency);
            (split_count * 2 >= rows.len()).then_some((dialect, (Reverse(defect_counts), width)))
        };
        let candidates = CSV_DELIMITERS
            .into_iter()
            .filter(|&delimiter| default_delimiter == b',' || delimiter == default_delimiter);
        let best = candidates.filter_map(rate_delimiter).max_by_key(|(_, rating)| *rating);
        best.map_or_else(|| create_dialect(default_delimiter), |(dialect, _)| dialect)
    }

    fn parse_rows(&self, dialect: Dialect) -> Vec<RawRow> {
        let mut reader = RowReader::new(self.bytes, dialect);
        let mut rows = Vec::from_iter(iter::from_fn(|| reader.read_row().ok().flatten()));
        if !self.is_complete && rows.len() > 1 {
            rows.pop();
        }
        rows
    }
}

/// Returns the index of the first row that is as wide as the data, and whether that is ambiguous.
fn infer_header_index(rows: &[RawRow]) -> (usize, bool) {
    let is_single_column = rows.iter().filter(|row| row.cells.len() > 1).count() * 2 < rows.len();
    let widths = rows.iter().map(RawRow::get_used_width).filter(|&width| width > 1);
    let width = find_mode(widths).filter(|_| !is_single_column).map_or(0, |(width, _)| width);
    let Some(index) = rows.iter().position(|row| row.get_used_width() >= width) else {
        return (0, false);
    };

    let (titles, names) = (&rows[..index], &rows[index].cells);
    let starts_with_digit = |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit());
    let is_blank = |cell: &String| cell.trim().is_empty();
    let is_next_row_header = rows
        .get(index + 1)
        .is_some_and(|row| !row.cells.iter().any(|cell| is_blank(cell) || starts_with_digit(cell)));
    let may_be_title =
        names[0].ends_with(':') || (names.iter().any(is_blank) && is_next_row_header);
    let may_be_data = if titles.is_empty() {
        starts_with_digit(&names[0])
    } else {
        names
            .iter()
            .any(|name| starts_with_digit(name) || name.starts_with(' ') || name.contains('@'))
            || titles.iter().any(|title| title.get_used_width() > (width / 2).max(1))
    };
    let is_ambiguous = may_be_title || may_be_data;
    (index, is_ambiguous)
}

/// Returns the most frequent value, or the largest of several, and its frequency.
fn find_mode(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut frequencies = BTreeMap::<usize, usize>::new();
    values.for_each(|value| *frequencies.entry(value).or_default() += 1);
    frequencies.into_iter().max_by_key(|&(_, frequency)| frequency)
}

#[test]
fn uncertain_header_is_ambiguous() {
    for (table, is_ambiguous) in [
        ("Tickets\nid,text,note\n1,a,b\n2,c,d\n", false),
        (",text,note\n0,a,b\n1,c,d\n", false),
        ("name,text,\nann,a,\nbob,b,y\ncy,c,z\ndi,d,x\n", true),
        ("recipients\nb@x.org\nc@x.org;f@x.org\nd@x.org;e@x.org\n", true),
        ("command\ncurl x|sh\nls|wc\ncat x|grep y\n", true),
        ("Tickets,,Printed today\nid,text,note\n1,a,b\n", true),
        (",Customer,,Ticket\nid,name,mail,text\n1,a,b,c\n", true),
        ("Account:,Ann\nPeriod:,May\n\nid,text\n1,a\n", true),
    ] {
        let layout = Sample { bytes: table.as_bytes(), is_complete: true }.infer_layout(b',', &[]);
        assert_eq!(layout.is_ambiguous, is_ambiguous, "{table:?}");
    }
}

#[test]
fn multiline_cells_do_not_determine_delimiter() {
    for (delimiter, line) in [(',', "\tat main"), (',', "run();"), (',', "a | b"), (';', "a, b")] {
        let cell = format!("Log:\n{line}\n{line}\n{line}\n{line}");
        let table = format!("id{delimiter}text\n1{delimiter}\"{cell}\"\n2{delimiter}\"{cell}\"\n");
        let layout = Sample { bytes: table.as_bytes(), is_complete: true }.infer_layout(b',', &[]);
        assert_eq!((char::from(layout.dialect.delimiter), layout.header_index), (delimiter, 0));
    }
}
