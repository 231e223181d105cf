//! Replaces API tokens of well-known forms with masks, and masks with their tokens.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::{Captures, Match, Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use super::error::Error;

/// The start of a word, also after a backslash or percent escape.
const WORD_START: &str = r"(?:\b|_|\\[nrt]|%[0-9A-F]{2})";
const AWS_SECRET_NAME: &str = r"(?i:secret_?access_?key|aws_secret_key)\W{1,8}?";

/// For each form: literals of which a match contains one, the preceding context, and the token.
const FORMS: [(&str, &str, &str); 27] = [
    // GitHub, GitLab.
    ("gh[pousr]_", "", "gh[pousr]_[A-Za-z0-9]{30}"),
    ("github_pat_", "", r"github_pat_\w{30}"),
    ("glpat-|gldt-|glrt-", "", r"gl(?:pat|dt|rt)-[\w-]{20}(?:[\w-]*\.[0-9a-z]{2}\.[0-9a-z]{9})?"),
    // AWS.
    ("AKIA|ASIA", WORD_START, "A[KS]IA[A-Z0-9]{16}"),
    ("ecret|ECRET", AWS_SECRET_NAME, "[A-Za-z0-9/+]{40}"),
    ("IQoJb3", "", "IQoJb3[A-Za-z0-9/+]{100,}"),
    // Stripe.
    ("k_live_|k_test_", WORD_START, "[sr]k_(?:live|test)_[A-Za-z0-9]{16}"),
    ("whsec_", "", "whsec_[A-Za-z0-9+/]{24,}"),
    // Slack, Discord.
    ("xox|xapp-", "", r"(?:xox[a-z]|xapp)-[0-9][\w-]{10}"),
    (r"hooks\.slack", r"hooks\.slack\.com/services/\w+/\w+/", r"\w{20}"),
    ("/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d+/", r"[\w-]{50}"),
    // OpenAI, Anthropic, OpenRouter, Langfuse and others with this prefix.
    ("sk-", WORD_START, r"sk-(?:(?:proj|svcacct|admin|ant|or-v1|lf)-[\w-]{20}|[A-Za-z0-9]{32})"),
    // Groq, xAI, Perplexity, Hugging Face, Replicate.
    ("gsk_|xai-|pplx-|hf_|r8_", WORD_START, "(?:gsk_|xai-|pplx-|hf_|r8_)[A-Za-z0-9]{30}"),
    // Google.
    ("AIza", WORD_START, r"AIza[\w-]{35}"),
    (r"GOCSPX-|ya29\.", "", r"(?:GOCSPX-|ya29\.(?:c\.)?)[\w-]{24}"),
    ("1//0", WORD_START, r"1//0[\w-]{40}"),
    // Azure.
    ("AccessKey=", "SharedAccessKey=", "[A-Za-z0-9+/]{40,}"),
    ("AccountKey=", "AccountKey=", "[A-Za-z0-9+/]{86}"),
    // npm, PyPI.
    ("npm_", "", "npm_[A-Za-z0-9]{36}"),
    ("pypi-AgE", "", r"pypi-AgE[\w-]{40}"),
    // Docker Hub, DigitalOcean, Shopify, Linear, Supabase.
    (
        "dckr_pat_|dop_v1_|shpat_|lin_api_|sb_secret_",
        "",
        r"(?:dckr_pat|dop_v1|shpat|lin_api|sb_secret)_[\w-]{24}",
    ),
    // SendGrid.
    (r"SG\.", WORD_START, r"SG\.[\w-]{20,}\.[\w-]{30}"),
    // HashiCorp Vault.
    (r"hvs\.", WORD_START, r"hvs\.[\w-]{24}"),
    // Atlassian.
    ("ATATT3", "", r"ATATT3[\w=-]{50,}"),
    // Telegram.
    (":AA", r"\d{8}:", r"AA[\w-]{32}"),
    // age.
    ("AGE-SECRET", "", "AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    // A signed JSON Web Token.
    (r"\.eyJ", WORD_START, r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{20}"),
];

/// Rejects most files at the speed of a literal search, without compiling [`TOKEN`].
static PREFILTER: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(&FORMS.map(|(literals, ..)| literals).join("|")));
/// A token extends to the end of its word, since providers lengthen their formats.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(&FORMS.map(|(_, context, token)| format!(r"{context}({token}[\w-]*)")).join("|"))
});
/// An AWS secret key has no prefix, so it is recognized only in a file that matches this.
static AWS_HINT: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex("A[KS]IA[A-Z0-9]{16}|(?i:secret.?(?:access.?)?key|aws.?secret)")
});
static BASE64_WORD: LazyLock<Regex> = LazyLock::new(|| compile_regex("[A-Za-z0-9/+]{40,}"));
static MASK: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"\[redacted:([0-9a-f]{12})\]"));
/// A mask that a model has shortened or altered.
static PARTIAL_MASK: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"(?i)redacted|:[0-9a-f]{12}\b"));

/// The tokens of one file, by the id in their mask. A mask is valid only in the file that has its
/// token, so a model cannot copy a token to another file.
#[derive(Default)]
pub struct Tokens(HashMap<Vec<u8>, Vec<u8>>);

impl Tokens {
    /// Returns the masked text and its tokens. A token has the same mask in every run.
    pub fn mask(text: &[u8]) -> (Vec<u8>, Self) {
        let (mut masked, mut tokens) = (Vec::with_capacity(text.len()), Self::default());
        let mut copied_length = 0;
        for token in find_tokens(text) {
            let id = hex::encode(&Sha256::digest(token.as_bytes())[..6]);
            masked.extend_from_slice(&text[copied_length..token.start()]);
            masked.extend(format!("[redacted:{id}]").bytes());
            tokens.0.insert(id.into(), token.as_bytes().into());
            copied_length = token.end();
        }
        masked.extend_from_slice(&text[copied_length..]);
        (masked, tokens)
    }

    /// Restores the tokens in `new_text`, which replaces the masked `old_text`.
    pub fn unmask<'a>(&self, old_text: &[u8], new_text: &'a [u8]) -> Result<Cow<'a, [u8]>, Error> {
        if self.0.is_empty() && memmem::find(new_text, b"[redacted:").is_none() {
            return Ok(new_text.into());
        }
        let count_ids = |text| {
            let mut counts = HashMap::<Vec<u8>, usize>::new();
            MASK.captures_iter(text).for_each(|it| *counts.entry(it[1].into()).or_default() += 1);
            counts
        };
        let count_partial_masks =
            |text| PARTIAL_MASK.find_iter(&MASK.replace_all(text, &b""[..])).count();
        let (old_counts, new_counts) = (count_ids(old_text), count_ids(new_text));
        let is_token_removed = self.0.keys().any(|id| new_counts.get(id) < old_counts.get(id));
        if new_counts.keys().any(|id| !old_counts.contains_key(id))
            || (is_token_removed && count_partial_masks(new_text) > count_partial_masks(old_text))
        {
            return Err(Error::UnknownMask);
        }

        let (mut starts, mut added_length) = (Vec::new(), 0_isize);
        let restored = MASK.replace_all(new_text, |mask: &Captures| {
            let Some(token) = self.0.get(&mask[1]) else { return mask[0].to_vec() };
            starts.push((mask.get_match().start().strict_add_signed(added_length), token.len()));
            added_length += token.len() as isize - mask[0].len() as isize;
            token.clone()
        });
        // A changed context, such as a preceding letter, could keep the next read from masking it.
        let mut found = find_tokens(&restored);
        let is_masked_again = starts.iter().all(|&(start, length)| {
            found.find(|it| it.end() >= start + length).is_some_and(|it| it.start() <= start)
        });
        drop(found);
        if is_masked_again { Ok(restored) } else { Err(Error::TokenRevealed) }
    }

    /// Returns true if each token in `text` has the same beginning as one of these.
    pub fn cover(&self, text: &[u8]) -> bool {
        let get_prefix = |token: &[u8]| token[..token.len().min(16)].to_vec();
        let prefixes = HashSet::<_>::from_iter(self.0.values().map(|token| get_prefix(token)));
        find_tokens(text).all(|token| prefixes.contains(&get_prefix(token.as_bytes())))
    }
}

fn find_tokens(text: &[u8]) -> impl Iterator<Item = Match<'_>> {
    let mut tokens = Vec::new();
    if PREFILTER.is_match(text) {
        tokens.extend(TOKEN.captures_iter(text).filter_map(|it| it.iter().flatten().last()));
        if AWS_HINT.is_match(text) {
            let is_separate = |word: &Match| {
                let index = tokens.partition_point(|token| token.end() <= word.start());
                tokens.get(index).is_none_or(|token| token.start() >= word.end())
            };
            let words = BASE64_WORD.find_iter(text).filter(|word| is_aws_secret(word.as_bytes()));
            let secrets = Vec::from_iter(words.filter(is_separate));
            tokens.extend(secrets);
            tokens.sort_by_key(|token| token.start());
        }
    }
    tokens.into_iter()
}

/// Mixed case distinguishes a key from a hash or a path.
fn is_aws_secret(word: &[u8]) -> bool {
    let count = |is_case: fn(&u8) -> bool| word.iter().filter(|byte| is_case(byte)).count();
    word.len() == 40 && count(u8::is_ascii_uppercase) >= 5 && count(u8::is_ascii_lowercase) >= 5
}

fn compile_regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask_text(text: &str) -> String {
        String::from_utf8(Tokens::mask(text.as_bytes()).0).unwrap()
    }

    #[test]
    fn masks_every_form() {
        // `#` is a secret part of 40 characters, and `%` is one of 16 in upper case.
        let samples = "ghp_# github_pat_# glpat-# AKIA% AWS_SECRET_ACCESS_KEY=# \
            \"SecretAccessKey\":\"#\" sk_live_# rk_test_# whsec_# xoxb-12-# xapp-1-# \
            hooks.slack.com/services/T0/B0/# discord.com/api/webhooks/1/## sk-# sk-proj-# \
            sk-ant-api03-# sk-or-v1-# hf_# gsk_# AIza# GOCSPX-# ya29.# AccountKey=#####== npm_# \
            pypi-AgE# dckr_pat_# SG.#.# hvs.# ATATT3## bot12345678:AA# AGE-SECRET-KEY-1%%%% \
            eyJ#.eyJ#.# AKIA%,# secret_key:-# IQoJb3### 1//0# SharedAccessKey=# \
            a\\nsk-# key%3Dsk-#";
        let (mixed, upper) = ("Zq7x".repeat(10), "ZQ7X".repeat(4));
        for sample in samples.split(' ').filter(|sample| !sample.starts_with("Account")) {
            let text = sample.replace('#', &mixed).replace("%3", "\0").replace('%', &upper);
            let masked = mask_text(&text.replace('\0', "%3"));
            assert!(!masked.to_lowercase().contains("zq7x"), "{sample}: {masked}");
        }
        assert!(!mask_text(&format!("AccountKey={mixed}{mixed}Zq7xZq==")).contains("Zq"));
    }

    #[test]
    fn keeps_similar_text() {
        let text = "task-admin-panel-with-a-long-class-name sk-learn npm_config_cache ghp_example \
            hf_hub_download aws_secret_access_key = os.environ[name]";
        assert_eq!(mask_text(text), text);
    }

    #[test]
    fn restores_only_intact_masks_of_the_same_file() {
        let token = format!("sk-{}", "a1".repeat(20));
        let (old_text, tokens) = Tokens::mask(token.as_bytes());
        let mask = str::from_utf8(&old_text).unwrap();
        let unmask = |text: String| tokens.unmask(&old_text, text.as_bytes()).map(Cow::into_owned);
        let restored = unmask(format!("a={mask} b={mask}")).unwrap();
        assert_eq!(restored, format!("a={token} b={token}").as_bytes());
        assert_eq!(unmask("$KEY".into()).unwrap(), b"$KEY");
        for altered in
            ["[REDACTED]", "<redacted>", "[redacted:000000000000]", &mask[3..], &mask[..12]]
        {
            assert!(matches!(unmask(altered.into()), Err(Error::UnknownMask)), "{altered}");
        }
        assert!(matches!(unmask(format!("x{mask}")), Err(Error::TokenRevealed)));
        assert!(matches!(Tokens::default().unmask(b"", &old_text), Err(Error::UnknownMask)));
    }
}
