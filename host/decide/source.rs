//! Splits stdin or files into items.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::mpsc;

use super::diff::DiffReader;
use super::error::Error;
use super::item::{Content, Entry, Input, Subject};
use super::jsonl::{self, Selector};
use super::lines::Lines;
use super::table::{self, TableOptions, TableReader};
use crate::input;
use crate::input_text::{self, InputText};
use crate::limits::{ByteSize, MAX_INPUT_BYTES, MAX_RECORD_BYTES};

const CHANNEL_CAPACITY: usize = 32;

/// What counts as one item.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// A whole file, or all of stdin.
    Text,
    Lines,
    Csv,
    Tsv,
    Jsonl,
    Diff {
        max_part_size: ByteSize,
    },
}

pub struct Source {
    /// Stdin is read if there are none, and for `-`.
    pub files: Vec<PathBuf>,
    pub format: Format,
    /// The fields of a record that the model receives; all if empty.
    pub fields: Vec<String>,
    /// The names that the output adds to each record, which the input must not contain.
    pub added_names: Vec<String>,
    /// Whether an item that exceeds the size limit is truncated instead of refused.
    pub truncate: bool,
}

impl Source {
    /// Reads on a thread of its own, so that slow input delays no result.
    pub fn start_reading(self) -> io::Result<BoxStream<'static, Entry<Input>>> {
        let (sender, mut receiver) = mpsc::channel(CHANNEL_CAPACITY);
        thread::Builder::new().name("input".into()).spawn(move || {
            let mut reader = Reader { source: &self, sender, file: None, first_header: None };
            // A panic must not look like the end of the input, on which a gate would pass.
            if panic::catch_unwind(AssertUnwindSafe(|| reader.read_files())).is_err() {
                _ = reader.send_item(None, Content::None, Err(Error::ReadAborted));
            }
        })?;
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
    }
}

struct Reader<'a> {
    source: &'a Source,
    sender: mpsc::Sender<Entry<Input>>,
    file: Option<Arc<Path>>,
    first_header: Option<Arc<table::Header>>,
}

impl Reader<'_> {
    fn read_files(&mut self) {
        let files = self.source.files.iter().map(|path| Some(Arc::from(path.as_path())));
        for file in files.chain(self.source.files.is_empty().then_some(None)) {
            self.file = file;
            if let Err(error) = self.read_file()
                && self.send_item(None, Content::None, Err(error)).is_err()
            {
                return;
            }
        }
    }

    fn read_file(&mut self) -> Result<(), Error> {
        let Source { format, truncate, .. } = *self.source;
        let file: Box<dyn Read> = match self.file.as_deref() {
            Some(path) if path != Path::new("-") => Box::new(File::open(path)?),
            // The question may stand alone.
            None if format == Format::Text && io::stdin().is_terminal() => Box::new(io::empty()),
            _ => Box::new(io::stdin()),
        };
        match format {
            Format::Text => {
                self.send_item(None, Content::None, Ok(InputText::read(file, truncate)?.into()))
            }
            Format::Lines => self.read_lines(decode_stream(file)?.0),
            Format::Csv => self.read_table(file, b','),
            Format::Tsv => self.read_table(file, b'\t'),
            Format::Jsonl => self.read_json_records(decode_stream(file)?.0),
            Format::Diff { max_part_size } => self.read_diff(decode_stream(file)?.0, max_part_size),
        }
    }

    fn read_lines(&self, text: impl BufRead) -> Result<(), Error> {
        visit_lines(text, MAX_INPUT_BYTES, |number, mut line| {
            let input = Input::from_bytes(&line, self.source.truncate);
            line.truncate(MAX_INPUT_BYTES.0);
            self.send_item(Some(number), Content::Line(line), input)
        })
    }

    fn read_json_records(&self, text: impl BufRead) -> Result<(), Error> {
        let mut selector = Selector::new(&self.source.fields, &self.source.added_names);
        visit_lines(text, MAX_RECORD_BYTES, |number, line| {
            let (content, input) = match selector.select_members(&line) {
                Ok(json) => {
                    (Content::JsonRecord(line), Input::from_record(json, self.source.truncate))
                }
                Err(error @ jsonl::Error::MissingFields(_)) => {
                    (Content::JsonRecord(line), Err(error.into()))
                }
                Err(error) => (Content::None, Err(error.into())),
            };
            self.send_item(Some(number), content, input)
        })?;
        Ok(selector.check_fields_seen()?)
    }

    fn read_table(&mut self, file: impl Read, default_delimiter: u8) -> Result<(), Error> {
        let Source { fields, added_names, truncate, .. } = self.source;
        let (text, has_bom) = decode_stream(file)?;
        let options = TableOptions { default_delimiter, fields, added_names, has_bom };
        let Some(mut reader) = TableReader::open(text, &options)? else { return Ok(()) };
        let header = reader.header.clone();
        if !self.first_header.get_or_insert_with(|| header.clone()).is_compatible(&header) {
            return Err(table::Error::HeaderMismatch.into());
        }
        let subject = self.create_subject(Some(header.line_number), Content::None);
        self.send_entry(Entry::Header(subject, header))?;
        while let Some((line_number, row)) = reader.read_row()? {
            let (input, content) = match row {
                Ok(row) => (Input::from_record(row.select_fields(), *truncate), Content::Row(row)),
                Err(error) => (Err(error.into()), Content::None),
            };
            self.send_item(Some(line_number), content, input)?;
        }
        Ok(())
    }

    fn read_diff(&self, text: impl BufRead, max_part_size: ByteSize) -> Result<(), Error> {
        let mut reader = DiffReader::new(text, max_part_size);
        while let Some(part) = reader.read_part()? {
            let input = Input::from_diff_part(&part, self.source.truncate);
            self.send_item(None, Content::DiffPart(part), input)?;
        }
        Ok(())
    }

    fn create_subject(&self, line_number: Option<u64>, content: Content) -> Subject {
        Subject { file: self.file.clone(), line_number, content }
    }

    fn send_item(
        &self,
        line_number: Option<u64>,
        content: Content,
        input: Result<Input, Error>,
    ) -> Result<(), Error> {
        self.send_entry(Entry::Item(self.create_subject(line_number, content), input))
    }

    fn send_entry(&self, entry: Entry<Input>) -> Result<(), Error> {
        self.sender.blocking_send(entry).map_err(|_| Error::ReadAborted)
    }
}

/// Transcodes what a byte order mark declares to UTF-8, and returns whether there was one.
fn decode_stream<R: Read>(file: R) -> Result<(impl BufRead + use<R>, bool), Error> {
    let mut file = BufReader::new(file);
    let head = file.fill_buf()?;
    if input::decode(head).contains('\0') {
        return Err(input_text::Error::Binary.into());
    }
    let has_bom = Encoding::for_bom(head).is_some();
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    Ok((BufReader::new(text), has_bom))
}

/// Calls `visit` with the number and the bytes of each line that is not blank.
fn visit_lines(
    text: impl BufRead,
    limit: ByteSize,
    mut visit: impl FnMut(u64, Vec<u8>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut lines, mut line_number) = (Lines::new(text, limit), 0);
    while let Some(line) = lines.read_line()? {
        line_number += 1;
        if line.len() > limit.0 || !line.trim_ascii().is_empty() {
            visit(line_number, line)?;
        }
    }
    Ok(())
}
