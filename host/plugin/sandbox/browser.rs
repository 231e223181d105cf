//! Implements the WIT `browser` interface on the capability layer.

use std::sync::Arc;
use std::time::Duration;

use super::bindings::toolhost::plugin::browser::{
    Activity, ClickOptions, Diagnostic, Dialog, Error, File, Host, Notice, Point, Tab,
};
use super::store_state::StoreState;
use crate::capability::browser::{self, Browser, Driver};

impl Host for StoreState {
    async fn navigate(&mut self, url: String) -> Result<(), Error> {
        let result = self.get_browser()?.navigate(&url).await;
        let is_allowed = !matches!(result, Err(browser::Error::Denied(_)));
        self.context.get().record_access(format!("open {url}"), is_allowed);
        Ok(result?)
    }

    async fn evaluate(&mut self, frames: Vec<String>, script: String) -> Result<String, Error> {
        Ok(self.get_driver()?.evaluate(&frames, &script).await?)
    }

    async fn evaluate_with_listeners(
        &mut self,
        frames: Vec<String>,
        event_types: Vec<String>,
        function: String,
    ) -> Result<String, Error> {
        Ok(self.get_driver()?.evaluate_with_listeners(&frames, &event_types, &function).await?)
    }

    async fn traverse_history(&mut self, offset: i32) -> Result<(), Error> {
        Ok(self.get_driver()?.traverse_history(offset as isize).await?)
    }

    async fn click(&mut self, point: Point) -> Result<(), Error> {
        Ok(self.get_driver()?.click(point.into(), browser::Click::default()).await?)
    }

    async fn click_with_options(
        &mut self,
        point: Point,
        options: ClickOptions,
    ) -> Result<(), Error> {
        let ClickOptions { right_button, double, modifiers } = options;
        let click = browser::Click { is_right_button: right_button, is_double: double, modifiers };
        Ok(self.get_driver()?.click(point.into(), click).await?)
    }

    async fn move_mouse(&mut self, point: Point) -> Result<(), Error> {
        Ok(self.get_driver()?.move_mouse(point.into()).await?)
    }

    async fn drag(&mut self, start: Point, end: Point) -> Result<(), Error> {
        Ok(self.get_driver()?.drag(start.into(), end.into()).await?)
    }

    async fn scroll_wheel(&mut self, point: Point, delta: Point) -> Result<(), Error> {
        Ok(self.get_driver()?.scroll_wheel(point.into(), delta.into()).await?)
    }

    async fn resize_viewport(&mut self, width: u32, height: u32) -> Result<(), Error> {
        Ok(self.get_driver()?.resize_viewport(width, height).await?)
    }

    async fn emulate_media(
        &mut self,
        media_type: Option<String>,
        features: Vec<(String, String)>,
    ) -> Result<(), Error> {
        Ok(self.get_driver()?.emulate_media(media_type, &features).await?)
    }

    async fn upload_files(&mut self, files: Vec<File>) -> Result<(), Error> {
        let files = files.into_iter().map(|File { name, contents }| (name, contents)).collect();
        Ok(self.get_driver()?.upload_files(files).await?)
    }

    async fn read_download(&mut self) -> Result<Vec<u8>, Error> {
        Ok(self.get_driver()?.read_download().await?)
    }

    async fn insert_text(&mut self, text: String) -> Result<(), Error> {
        Ok(self.get_driver()?.insert_text(&text).await?)
    }

    async fn press(&mut self, key: String) -> Result<(), Error> {
        Ok(self.get_driver()?.press_key(&key).await?)
    }

    async fn screenshot(&mut self) -> Result<Vec<u8>, Error> {
        Ok(self.get_driver()?.capture_screenshot().await?)
    }

    async fn settle(&mut self, timeout_ms: u32) -> Result<Activity, Error> {
        Ok(
            match self.get_driver()?.wait_for_load(Duration::from_millis(timeout_ms.into())).await?
            {
                browser::Activity::Idle => Activity::Idle,
                browser::Activity::Settled => Activity::Settled,
                browser::Activity::Busy => Activity::Busy,
            },
        )
    }

    async fn tabs(&mut self) -> Result<Vec<Tab>, Error> {
        let tabs = self.get_driver()?.list_tabs().await?;
        Ok(tabs.into_iter().map(|(url, current)| Tab { url, current }).collect())
    }

    async fn switch_tab(&mut self, index: u32) -> Result<(), Error> {
        Ok(self.get_driver()?.switch_tab(index as usize).await?)
    }

    async fn answer_dialogs(&mut self, text: Option<String>) {
        if let Ok(browser) = self.get_browser() {
            browser.set_dialog_response(text);
        }
    }

    async fn notices(&mut self) -> Vec<Notice> {
        let notices = self.get_driver().map(|driver| driver.take_notices()).unwrap_or_default();
        notices.into_iter().map(Notice::from).collect()
    }

    async fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        let entries = self.get_driver().map(|driver| driver.take_diagnostics()).unwrap_or_default();
        entries.into_iter().map(Diagnostic::from).collect()
    }

    async fn max_steps(&mut self) -> u32 {
        self.get_browser().map_or(0, |browser| browser.max_steps)
    }
}

impl StoreState {
    fn get_browser(&self) -> Result<Arc<Browser>, Error> {
        self.access.get_browser().map_err(|denial| {
            self.context.get().record_access("use the browser".into(), false);
            self.context.get().record_denial(denial);
            Error::Denied("Permission denied: the plugin lacks the browser grant.".into())
        })
    }

    fn get_driver(&self) -> Result<Arc<Driver>, Error> {
        Ok(self.get_browser()?.get_driver()?)
    }
}

impl From<browser::Error> for Error {
    fn from(error: browser::Error) -> Self {
        match error {
            browser::Error::Denied(denial) => Self::Denied(denial.to_string()),
            browser::Error::ContextDestroyed => Self::Gone,
            error => Self::Failed(error.to_string()),
        }
    }
}

impl From<Point> for browser::Point {
    fn from(Point { x, y }: Point) -> Self {
        Self { x, y }
    }
}

impl From<browser::Diagnostic> for Diagnostic {
    fn from(diagnostic: browser::Diagnostic) -> Self {
        match diagnostic {
            browser::Diagnostic::Exception(message) => Self::Exception(message),
            browser::Diagnostic::ConsoleError(message) => Self::ConsoleError(message),
            browser::Diagnostic::FailedRequest(message) => Self::FailedRequest(message),
            browser::Diagnostic::Omitted(count) => Self::Omitted(count),
        }
    }
}

impl From<browser::Notice> for Notice {
    fn from(notice: browser::Notice) -> Self {
        match notice {
            browser::Notice::Dialog { kind, message, is_accepted } => {
                Self::Dialog(Dialog { kind, message, accepted: is_accepted })
            }
            browser::Notice::TabOpened => Self::TabOpened,
            browser::Notice::TabClosed => Self::TabClosed,
            browser::Notice::Download(name) => Self::Download(name),
            browser::Notice::FileChooser => Self::FileChooser,
            browser::Notice::Denied(reason) => Self::Refused(reason),
        }
    }
}
