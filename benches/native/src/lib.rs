//! A native replacement for the SDK, which also contains the `catalog` crate.
//!
//! The program reads arguments from stdin and prints results, one per line.

extern crate self as toolhost_sdk;

#[path = "../../../plugins/catalog/src/lib.rs"]
mod catalog;

pub use self::catalog::*;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Json<T>(pub T);

#[derive(Debug)]
pub struct Failure(pub String);

impl Failure {
    pub fn new(message: String) -> Self {
        Self(message)
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub mod http {
    use std::sync::LazyLock;
    use std::{env, fs};

    pub const CATALOG: &str = "";

    pub struct Response {
        pub status: u16,
        pub body: Vec<u8>,
    }

    /// Every response is the file that the command line names, which is read once.
    pub fn get(_url: &str) -> crate::Result<Response> {
        static BODY: LazyLock<Vec<u8>> =
            LazyLock::new(|| fs::read(env::args().nth(1).unwrap()).unwrap());
        Ok(Response { status: 200, body: BODY.clone() })
    }
}

#[macro_export]
macro_rules! plugin {
    (tools: [$tool:ident]) => {
        extern crate toolhost_sdk as catalog;

        fn main() {
            for line in std::io::stdin().lines() {
                let $crate::Json(result) =
                    $tool(serde_json::from_str(&line.unwrap()).unwrap()).unwrap();
                println!("{}", serde_json::to_string(&result).unwrap());
            }
        }
    };
}
