//! One page of a long list of lines.

/// Every later request to the model includes the page again.
const MAX_PAGE_BYTES: usize = 48 << 10;

pub struct Page {
    text: String,
    skip_count: usize,
    remaining_count: usize,
    /// The `offset` argument that selects the item after this page.
    next_offset: usize,
    is_full: bool,
    /// The number of items offered so far, including skipped ones.
    pub item_count: usize,
}

impl Page {
    /// `base` is the `offset` of the first item.
    pub fn new(offset: usize, base: usize, limit: usize) -> Self {
        Self {
            text: String::new(),
            skip_count: offset.saturating_sub(base),
            remaining_count: limit,
            next_offset: offset.max(base),
            is_full: false,
            item_count: 0,
        }
    }

    /// Calls `format_line` if the item is on this page. Returns false once the page is full.
    pub fn offer_item(&mut self, format_line: impl FnOnce() -> String) -> bool {
        self.item_count += 1;
        if self.skip_count > 0 {
            self.skip_count -= 1;
        } else if self.remaining_count == 0 || self.text.len() > MAX_PAGE_BYTES {
            self.is_full = true;
        } else {
            self.text.extend([&format_line(), "\n"]);
            self.remaining_count -= 1;
            self.next_offset += 1;
        }
        !self.is_full
    }

    /// Returns `None` if no item is on this page.
    pub fn into_text(mut self) -> Option<String> {
        self.text.pop()?;
        if self.is_full {
            self.text += &format!("\n[There is more: call again with offset {}]", self.next_offset);
        }
        Some(self.text)
    }
}
