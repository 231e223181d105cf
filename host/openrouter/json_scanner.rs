//! Tracks the structure of JSON text incrementally, without parsing or validating it.

#[derive(Default)]
pub struct JsonScanner {
    /// The number of commas, objects and arrays, which approximates the number of values.
    pub value_count: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl JsonScanner {
    pub fn scan_text(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' | b'[' => {
                    (self.depth, self.value_count) = (self.depth + 1, self.value_count + 1)
                }
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                b',' => self.value_count += 1,
                _ => {}
            }
        }
    }

    /// Returns true if the text so far is a whole object or array.
    pub fn is_complete(&self) -> bool {
        self.value_count > 0 && self.depth == 0
    }
}

#[cfg(test)]
#[test]
fn ignores_brackets_inside_strings() {
    let mut scanner = JsonScanner::default();
    let states = [r#"{"a":"}\"#, r#""}\\","#, r#""b":[]"#, "}"].map(|text| {
        scanner.scan_text(text);
        scanner.is_complete()
    });
    assert_eq!((states, scanner.value_count), ([false, false, false, true], 3));
}
