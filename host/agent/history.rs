//! The messages of a conversation, and the edits that compaction makes to them.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_HISTORY_IMAGE_BYTES, MAX_HISTORY_IMAGE_COUNT};
use crate::openrouter::{Content, Message, Part};

/// The prompt of a resumed session without a new task. The previous task stays the current one.
pub const CONTINUE_PROMPT: &str = "Continue the task.";

/// An image counts as this many bytes of text, which is about 1,500 tokens.
const IMAGE_SIZE: usize = 6000;
/// The bytes that remain of a tool result that is elided.
const ELIDED_RESULT_SIZE: usize = 200;
/// A bound on the bytes that a truncation note and a message's JSON syntax add.
const MESSAGE_OVERHEAD: usize = 250;
const ELISION_NOTE: &str =
    "[The rest of this old result was removed to free context. Repeat the call if you need it.]";
const TRUNCATION_NOTE: &str =
    "[The rest of this result does not fit the context window. Request less at a time.]";
const IMAGE_NOTE: &str = "[An image was removed to free context.]";
const SUMMARY_HEADING: &str =
    "Earlier messages were replaced by this summary of them. Continue from where it ends.";

/// Between compactions, messages are only appended, so that providers can cache the prompt.
#[derive(Default)]
pub struct History {
    messages: Vec<Message>,
    /// Parallel to `messages`.
    metadata: Vec<MessageMetadata>,
}

#[derive(Clone, Copy)]
struct MessageMetadata {
    /// The bytes of JSON, with each image counted as [`IMAGE_SIZE`].
    size: usize,
    image_count: usize,
    image_bytes: usize,
    is_task: bool,
}

/// An edit that shortens a history. Sessions store it, and apply it again on resume.
///
/// `kept_count` is the number of trailing messages that stay verbatim.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Compaction {
    /// Shortens the tool results and removes the images of earlier messages.
    Elision { kept_count: usize },
    /// Replaces earlier messages by `text`, except the latest `task_count` tasks among them.
    Summary { kept_count: usize, task_count: usize, text: String },
    /// Truncates every tool result to `max_size` bytes.
    Truncation { max_size: usize },
}

impl History {
    pub fn get_messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn push_message(&mut self, message: Message) -> &Message {
        self.metadata.push(MessageMetadata::measure(&message, false));
        self.messages.push_mut(message)
    }

    pub fn push_task(&mut self, message: Message) -> &Message {
        let is_task = message.get_text() != CONTINUE_PROMPT;
        self.metadata.push(MessageMetadata::measure(&message, is_task));
        self.messages.push_mut(message)
    }

    pub fn apply_compaction(&mut self, compaction: &Compaction) {
        let message_count = self.messages.len();
        match compaction {
            Compaction::Elision { kept_count } => {
                for index in 0..message_count.saturating_sub(*kept_count) {
                    self.truncate_result(index, ELIDED_RESULT_SIZE, ELISION_NOTE);
                    if !self.metadata[index].is_task {
                        self.remove_images(index);
                    }
                }
            }
            Compaction::Truncation { max_size } => (0..message_count)
                .for_each(|it| self.truncate_result(it, *max_size, TRUNCATION_NOTE)),
            Compaction::Summary { kept_count, task_count, text } => {
                let tail_start = message_count.saturating_sub(*kept_count);
                let mut tasks = Vec::from_iter(self.list_tasks(tail_start).take(*task_count));
                tasks.reverse();
                let summary = Message::from_user_text(format!("{SUMMARY_HEADING}\n\n{text}"));
                let metadata = Vec::from_iter(tasks.iter().map(|&index| self.metadata[index]));
                let messages = Vec::from_iter(tasks.iter().map(|&it| self.messages[it].clone()));
                let summary_metadata = MessageMetadata::measure(&summary, false);
                self.metadata.splice(..tail_start, metadata.into_iter().chain([summary_metadata]));
                self.messages.splice(..tail_start, messages.into_iter().chain([summary]));
            }
        }
    }

    /// Past either limit on images, removes the oldest until half of each limit is free, so that
    /// the cached prefix changes rarely. The newest images stay if they are within the limits.
    pub(super) fn enforce_image_limits(&mut self) {
        let fits = |range: Range<usize>, divisor: usize| {
            let metadata = &self.metadata[range];
            let image_count: usize = metadata.iter().map(|it| it.image_count).sum();
            let image_bytes: usize = metadata.iter().map(|it| it.image_bytes).sum();
            image_count <= MAX_HISTORY_IMAGE_COUNT / divisor
                && image_bytes <= MAX_HISTORY_IMAGE_BYTES.0 / divisor
        };
        let end = self.messages.len();
        if fits(0..end, 1) {
            return;
        }
        let with_images = (0..end).rev().filter(|&index| self.metadata[index].image_count > 0);
        let retained =
            with_images.zip(0..).take_while(|&(it, rank)| fits(it..end, 1 + rank.min(1)));
        (0..retained.last().map_or(end, |(index, _)| index)).for_each(|it| self.remove_images(it));
    }

    pub(super) fn get_size(&self, range: Range<usize>) -> usize {
        self.metadata[range].iter().map(|metadata| metadata.size).sum()
    }

    pub(super) fn get_total_size(&self) -> usize {
        self.get_size(0..self.messages.len())
    }

    /// Returns a bound on the size of the messages before `end` after [`Compaction::Elision`].
    pub(super) fn get_elided_size(&self, end: usize) -> usize {
        let sizes = self.messages[..end].iter().zip(&self.metadata).map(|pair| match pair {
            (_, metadata) if metadata.is_task => 0,
            (Message::Assistant { .. }, metadata) => metadata.size,
            (Message::Tool { .. }, it) => it.size.min(ELIDED_RESULT_SIZE + MESSAGE_OVERHEAD),
            (_, metadata) => metadata.size - metadata.image_count * IMAGE_SIZE,
        });
        sizes.sum()
    }

    /// Returns the index at which the longest run of whole latest turns within `max_size` starts.
    /// The latest turn is included whatever its size.
    pub(super) fn find_tail_start(&self, max_size: usize) -> usize {
        let (mut tail_start, mut size) = (None, 0);
        for (index, metadata) in self.metadata.iter().enumerate().rev() {
            size += metadata.size;
            if size > max_size && tail_start.is_some() {
                break;
            }
            if metadata.is_task || matches!(self.messages[index], Message::Assistant { .. }) {
                tail_start = Some(index);
            }
        }
        tail_start.unwrap_or(0)
    }

    /// Returns the indexes of the tasks before `end`, newest first.
    pub(super) fn list_tasks(&self, end: usize) -> impl Iterator<Item = usize> {
        (0..end).rev().filter(|&index| self.metadata[index].is_task)
    }

    fn truncate_result(&mut self, index: usize, max_size: usize, note: &str) {
        if let Message::Tool { content: Content::Text(text), .. } = &mut self.messages[index]
            && text.len() > max_size.saturating_add(note.len() + 1)
        {
            *text = format!("{}\n{note}", &text[..text.floor_char_boundary(max_size)]);
            self.metadata[index] = MessageMetadata::measure(&self.messages[index], false);
        }
    }

    fn remove_images(&mut self, index: usize) {
        if let Message::User { content: Content::Parts(parts) } = &mut self.messages[index] {
            for part in parts.iter_mut().filter(|part| matches!(part, Part::ImageUrl { .. })) {
                *part = Part::from_text(IMAGE_NOTE.into());
            }
            let is_task = self.metadata[index].is_task;
            self.metadata[index] = MessageMetadata::measure(&self.messages[index], is_task);
        }
    }
}

impl MessageMetadata {
    fn measure(message: &Message, is_task: bool) -> Self {
        let parts = match message {
            Message::User { content: Content::Parts(parts) } => &parts[..],
            _ => &[],
        };
        let images = parts.iter().filter(|part| matches!(part, Part::ImageUrl { .. }));
        let (image_count, image_bytes) = (images.clone().count(), images.map(measure_json).sum());
        let size = measure_json(message) - image_bytes + image_count * IMAGE_SIZE;
        Self { size, image_count, image_bytes, is_task }
    }
}

fn measure_json(value: impl Serialize) -> usize {
    struct ByteCounter(usize);
    impl io::Write for ByteCounter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, &value).expect("messages have string keys");
    counter.0
}

#[test]
fn removes_oldest_images_past_count_limit() {
    let mut history = History::default();
    let mut add_image = || {
        history.push_message(Message::from_user_parts(vec![Part::from_image("image/png", b"x")]));
        history.enforce_image_limits();
        history.metadata.iter().map(|metadata| metadata.image_count).collect::<Vec<_>>()
    };
    let at_limit = (0..MAX_HISTORY_IMAGE_COUNT).map(|_| add_image()).last().unwrap();
    assert_eq!(at_limit, [1; MAX_HISTORY_IMAGE_COUNT]);
    assert_eq!(add_image(), [[0; 11].as_slice(), &[1; 10]].concat());
}

#[test]
fn max_truncation_size_keeps_result() {
    let (mut history, text) = (History::default(), "x".repeat(1000));
    history.push_message(Message::from_tool_result("a".into(), text.clone()));
    history.apply_compaction(&Compaction::Truncation { max_size: usize::MAX });
    assert_eq!(history.messages[0].get_text(), text);
}
