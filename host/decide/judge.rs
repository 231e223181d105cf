//! Asks the questions about each item, and pays for each answer once.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::stream::{self, Stream, StreamExt};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};

use super::cache::{Cache, CachedAnswer, Key};
use super::error::Error;
use super::item::{Content, Entry, Input, Subject};
use super::question::Question;
use super::recent::RecentMap;
use crate::openrouter::{self, Answer, AnswerError, Client, Decisions};

/// For each job, the items that may be finished or waiting behind a slow one. It bounds the memory.
const LOOKAHEAD_PER_JOB: usize = 4;
/// The approximate size of one generation of the answers that are kept for identical items.
const RECENT_ANSWER_BYTES: usize = 8 << 20;

pub struct JudgeOptions {
    pub model: String,
    /// The number of concurrent requests.
    pub job_count: usize,
    /// The cost in USD at which no further request starts.
    pub budget: Option<f64>,
    pub cache: Option<Cache>,
    /// Whether a part of a diff that exceeds the size limit is truncated instead of refused.
    pub truncate: bool,
}

pub struct Judgment {
    pub answers: Arc<Answers>,
    /// `None` if all answers came from an identical item or from the cache.
    pub request: Option<RequestMetrics>,
    pub is_truncated: bool,
    /// Whether the input contains U+FFFD, which replaces invalid UTF-8.
    pub is_lossy: bool,
}

pub struct Answers {
    /// In the order of the questions.
    pub results: Vec<Result<Answer, AnswerError>>,
    /// The model that answered.
    pub model: String,
}

pub struct RequestMetrics {
    /// In USD, if the server reported it.
    pub cost: Option<f64>,
    /// Includes retries.
    pub duration: Duration,
}

/// The requests that were answered so far.
#[derive(Clone, Copy)]
pub struct Totals {
    pub request_count: u64,
    /// In USD. `None` if any response lacked it.
    pub cost: Option<f64>,
}

pub struct Judge<'a> {
    client: Client,
    model: String,
    questions: &'a [Question],
    /// For each question, a digest of it and the model.
    question_digests: Vec<Key>,
    job_count: usize,
    jobs: Semaphore,
    budget: Option<f64>,
    truncate: bool,
    cache: Option<Mutex<Cache>>,
    recent_answers: Mutex<RecentMap<Key, Arc<OnceCell<Arc<Answers>>>>>,
    totals: Mutex<Totals>,
}

#[derive(Serialize)]
struct State<'a> {
    input: &'a RawValue,
}

impl<'a> Judge<'a> {
    pub fn new(client: Client, questions: &'a [Question], options: JudgeOptions) -> Self {
        let JudgeOptions { model, job_count, budget, cache, truncate } = options;
        let hash_question = |Question { definition, .. }: &Question| {
            // The request omits the names of levels, but the answer contains them.
            let json = serde_json::to_vec(&(&model, definition, definition.get_options()));
            compute_digest(&json.expect("object keys are strings"))
        };
        let options = questions.iter().flat_map(|it| it.definition.get_options().keys());
        let answer_size = 512 + options.map(|name| 128 + name.len()).sum::<usize>();
        Self {
            client,
            question_digests: questions.iter().map(hash_question).collect(),
            model,
            questions,
            job_count,
            jobs: Semaphore::new(job_count),
            budget,
            truncate,
            cache: cache.map(Mutex::new),
            recent_answers: RecentMap::new(RECENT_ANSWER_BYTES / answer_size).into(),
            totals: Totals { request_count: 0, cost: Some(0.0) }.into(),
        }
    }

    /// Yields the results in the order of `entries`.
    pub fn judge_entries(
        &self,
        entries: impl Stream<Item = Entry<Input>>,
    ) -> impl Stream<Item = Entry<Judgment>> {
        let results = entries.map(move |entry| async move {
            match entry {
                Entry::Header(subject, header) => vec![Entry::Header(subject, header)],
                Entry::Item(subject, input) => self.judge_item(subject, input).await,
            }
        });
        results.buffered(self.job_count * LOOKAHEAD_PER_JOB).flat_map(stream::iter)
    }

    pub fn get_totals(&self) -> Totals {
        *lock_mutex(&self.totals)
    }

    /// Returns several results for a part of a diff that had to be split.
    async fn judge_item(
        &self,
        subject: Subject,
        input: Result<Input, Error>,
    ) -> Vec<Entry<Judgment>> {
        let (mut pending, mut results) = (vec![(subject, input)], Vec::new());
        while let Some((mut subject, input)) = pending.pop() {
            let result = async { self.judge_input(input?).await }.await;
            if matches!(result, Err(Error::ContextOverflow(_)))
                && let Content::DiffPart(part) = &mut subject.content
                && let Some(second_half) = part.split_off_half()
            {
                let [first_input, second_input] =
                    [&*part, &second_half].map(|half| Input::from_diff_part(half, self.truncate));
                let (file, content) = (subject.file.clone(), Content::DiffPart(second_half));
                pending.push((Subject { file, line_number: None, content }, second_input));
                pending.push((subject, first_input));
            } else {
                results.push(Entry::Item(subject, result));
            }
        }
        results
    }

    /// Concurrent identical inputs wait for the first. A failed request is not reused.
    async fn judge_input(&self, Input { json, is_truncated }: Input) -> Result<Judgment, Error> {
        let digest = compute_digest(json.get().as_bytes());
        let cell = lock_mutex(&self.recent_answers).get_or_insert_default(digest);
        let mut request = None;
        let load = async {
            let (answers, metrics) = self.load_answers(&json, digest).await?;
            request = metrics;
            Ok::<_, Error>(Arc::new(answers))
        };
        let answers = cell.get_or_try_init(|| load).await?.clone();
        let is_lossy = !is_truncated && json.get().contains(char::REPLACEMENT_CHARACTER);
        Ok(Judgment { answers, request, is_truncated, is_lossy })
    }

    /// Requests the answers that are not in the cache.
    async fn load_answers(
        &self,
        input: &RawValue,
        input_digest: Key,
    ) -> Result<(Answers, Option<RequestMetrics>), Error> {
        let get_key = |index: usize| {
            compute_digest([self.question_digests[index], input_digest].as_flattened())
        };
        let mut answers = Answers { results: Vec::new(), model: String::new() };
        let mut missing_indices = Vec::new();
        for index in 0..self.questions.len() {
            match self.cache.as_ref().and_then(|it| lock_mutex(it).get_answer(&get_key(index))) {
                Some(CachedAnswer { model, answer }) => {
                    answers.model = model;
                    answers.results.push(Ok(answer));
                }
                None => missing_indices.push(index),
            }
        }
        if missing_indices.is_empty() {
            return Ok((answers, None));
        }

        let questions = missing_indices.iter().map(|&index| &self.questions[index]);
        let questions =
            IndexMap::<_, _>::from_iter(questions.map(|it| (it.id.as_str(), &it.definition)));
        let (decisions, metrics) = self.send_request(input, &questions).await?;
        for (index, result) in missing_indices.into_iter().zip(decisions.answers) {
            if let (Some(cache), Ok(answer)) = (&self.cache, &result) {
                let entry = CachedAnswer { model: decisions.model.clone(), answer: answer.clone() };
                lock_mutex(cache).insert_answer(get_key(index), &entry)?;
            }
            answers.results.insert(index, result);
        }
        answers.model = decisions.model;
        Ok((answers, Some(metrics)))
    }

    async fn send_request(
        &self,
        input: &RawValue,
        questions: &IndexMap<&str, &openrouter::Question>,
    ) -> Result<(Decisions, RequestMetrics), Error> {
        let _permit = self.jobs.acquire().await;
        if let Some(budget) = self.budget
            && self.get_totals().cost.ok_or(Error::CostUnknown)? >= budget
        {
            return Err(Error::BudgetExhausted(budget));
        }
        let start_time = Instant::now();
        let decisions = self.client.decide(&self.model, State { input }, questions).await?;
        let cost = decisions.usage.cost;
        let mut totals = lock_mutex(&self.totals);
        totals.request_count += 1;
        totals.cost = totals.cost.zip(cost).map(|(total, cost)| total + cost);
        Ok((decisions, RequestMetrics { cost, duration: start_time.elapsed() }))
    }
}

fn compute_digest(bytes: &[u8]) -> Key {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|index| digest[index])
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}
