//! A snapshot of a page, as `snapshot.js` produces it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The identifier of an element, written `e7`. It is unique within a run.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Ref(pub u32);

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page {
    pub title: String,
    /// Empty if no page is known to be loaded.
    pub url: String,
    pub http_status: Option<u16>,
    /// In reading order. The content of a frame follows the frame.
    pub items: Vec<Item>,
    /// The index of the first item that is not above the viewport.
    pub first_visible_index: usize,
    pub scroll: Option<ScrollState>,
    /// Whether the items are those of a modal dialog.
    pub is_modal: bool,
    pub is_busy: bool,
    pub is_truncated: bool,
    pub last_ref: u32,
    /// The frame elements that lead to each nested document.
    #[serde(skip)]
    pub frame_paths: Vec<Vec<Ref>>,
}

#[derive(Clone, Deserialize, Hash)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Item {
    Heading {
        text: String,
    },
    Text {
        text: String,
    },
    /// Text whose whitespace is significant.
    Preformatted {
        text: String,
    },
    /// A further chunk of the previous item's text or value.
    Continuation {
        text: String,
    },
    Frame {
        r#ref: Ref,
        name: String,
    },
    Control(Box<Control>),
    /// A table row, with a control if the row itself is clickable.
    Row {
        control: Option<Box<Control>>,
        cells: Vec<Vec<Item>>,
    },
    /// The start of a cell in a row that is too long for one line.
    Column {
        number: usize,
    },
    /// The content of a cell that another cell spans.
    Merged,
}

#[derive(Clone, Default, Deserialize, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct Control {
    pub r#ref: Ref,
    pub role: String,
    pub name: String,
    /// The markup of an unnamed control, such as `span.trash`.
    pub selector: Option<String>,
    /// The text of the row that contains it, if its name is empty or ambiguous.
    pub context: Option<String>,
    pub url: Option<String>,
    pub states: Vec<String>,
    pub value: Option<String>,
    /// Whether `value` has only the lines that a code editor has rendered.
    pub is_partial: bool,
    pub range: Option<String>,
    /// The center of a shape or a drag handle in the viewport.
    pub position: Option<[i32; 2]>,
    /// The selected options of a list, or the files of a file input.
    pub selected_options: Vec<String>,
    /// The first of `option_count` options.
    pub options: Vec<String>,
    pub option_count: usize,
    pub editable: bool,
    pub scroll: Option<ScrollState>,
    /// The frame elements that lead to its document.
    #[serde(skip)]
    pub frames: Vec<Ref>,
}

#[derive(Clone, Deserialize, Hash)]
pub struct ScrollState {
    /// The directions in which there is more content.
    pub directions: Vec<Direction>,
    offset: [i64; 2],
}

#[derive(Clone, Copy, Deserialize, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

/// Hashes nothing, so that re-rendering the same content does not change a page's fingerprint.
impl Hash for Ref {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Page {
    pub fn is_loaded(&self) -> bool {
        !self.url.is_empty()
    }

    /// `name` is a ref as the outline writes it.
    pub fn find_control(&self, name: &str) -> Option<&Control> {
        let expected = Ref(name.trim_start_matches(['@', 'e']).parse().ok()?);
        self.list_controls(0..self.items.len()).find(|control| control.r#ref == expected)
    }

    pub fn list_controls(&self, range: Range<usize>) -> impl Iterator<Item = &Control> {
        self.items[range].iter().flat_map(Item::list_controls)
    }

    /// Equal for pages with the same content and scroll positions.
    pub fn compute_fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.url, &self.title, &self.scroll, &self.items).hash(&mut hasher);
        hasher.finish()
    }
}

impl Item {
    pub fn set_frames(&mut self, frames: &[Ref]) {
        match self {
            Self::Control(control) => control.frames = frames.into(),
            Self::Row { control, cells } => {
                control.iter_mut().for_each(|control| control.frames = frames.into());
                cells.iter_mut().flatten().for_each(|item| item.set_frames(frames));
            }
            _ => {}
        }
    }

    fn list_controls(&self) -> Vec<&Control> {
        match self {
            Self::Control(control) => vec![&**control],
            Self::Row { control, cells } => (control.as_deref().into_iter())
                .chain(cells.iter().flatten().flat_map(Self::list_controls))
                .collect(),
            _ => Vec::new(),
        }
    }
}

impl Control {
    pub fn has_state(&self, state: &str) -> bool {
        self.states.iter().any(|candidate| candidate == state)
    }
}
