//! Uploads, downloads and saved profiles.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{build_action, build_click, respond_with_html, serve_pages};
use crate::support::{Response, Server, TestEnvironment, assert_contains};

const UPLOAD_PAGE: &str =
    "<button onclick=picker.click()>Attach</button><input id=picker type=file hidden
    onchange=\"files[0].text().then((text) => report(files[0].name + '-' + text))\">";

#[test]
#[ignore = "needs Chromium"]
fn uploads_workspace_files_but_no_secrets() {
    let site = serve_pages(&[("/", UPLOAD_PAGE)]);
    let upload = |path| build_action("upload", "Attach", path);
    let wait = json!({"actions": [{"action": "wait"}]});
    let turns = [
        json!({"url": site.origin}),
        upload(".env"),
        upload("../outside"),
        upload("absent"),
        upload("deploy.sh"),
        upload("docs/cv.txt"),
        wait,
    ];
    let environment = TestEnvironment::with_browser_calls(&turns, &[]);
    environment.write("deploy.sh", format!("login ghp_{}", "Zq7x".repeat(9)));
    environment.write(".env", "TOKEN=abc").write("docs/cv.txt", "skills");
    let events = environment.exec_task(&site.origin).run_for_events();
    assert_eq!(
        events.collect_field("tool.result", "failed"),
        [false, true, true, true, true, false, false]
    );
    assert_contains(events.get_output(4), "contains an access token");
    assert_eq!(site.list_reports(), ["cv.txt-skills"]);
}

#[test]
#[ignore = "needs Chromium"]
fn drops_workspace_files_but_no_secrets() {
    let page = "<button>Other</button><p id=zone ondragover='return false'>Zone</p><script>
        zone.ondrop = async ({ dataTransfer: { files: [file] } }) =>
            zone.append(` ${file.name} ${file.type} ${await file.text()}`)</script>";
    let site = serve_pages(&[("/", page)]);
    let turns = [
        json!({"url": site.origin}),
        build_action("drop", "Zone", ".env"),
        build_action("drop", "Other", "docs/cv.txt"),
        build_action("drop", "Zone", "docs/cv.txt"),
        json!({}),
    ];
    let environment = TestEnvironment::with_browser_calls(&turns, &[]);
    environment.write(".env", "TOKEN=abc").write("docs/cv.txt", "résumé");
    let events = environment.exec_task(&site.origin).run_for_events();
    assert_eq!(events.collect_field("tool.result", "failed"), [false, true, true, false, false]);
    assert_contains(events.get_output(2), "did not accept the drop");
    assert_contains(events.get_state(4), "\"Zone cv.txt text/plain résumé\"");
}

#[test]
#[ignore = "needs Chromium"]
fn uploaded_file_does_not_count_as_read() {
    let site = serve_pages(&[("/", UPLOAD_PAGE)]);
    let turns = vec![
        Some(("browser", json!({"url": site.origin}))),
        Some(("browser", build_action("upload", "Attach", "cv.txt"))),
        Some(("write_file", json!({"path": "cv.txt", "content": "new"}))),
    ];
    let environment = TestEnvironment::with_turns(turns, &[], |_| Response::new(403, "text/plain"));
    environment.write("cv.txt", "skills");
    let events = environment.exec_task(&site.origin).args(&["--allow-write"]).run_for_events();
    assert_contains(events.get_output(2), "has not been read");
}

#[test]
#[ignore = "needs Chromium"]
fn upload_and_drop_require_an_allowed_host() {
    for action in ["upload", "drop"] {
        let turns =
            [json!({"url": "http://other.test/"}), build_action(action, "Attach", "cv.txt")];
        let turns = turns.map(|turn| Some(("browser", turn))).into();
        let environment =
            TestEnvironment::with_turns(turns, &[], |_| respond_with_html(UPLOAD_PAGE));
        environment.write("cv.txt", "skills");
        let events = environment.exec_task("Apply for the job").run_for_events();
        assert_contains(events.get_output(1), "--allow-host other.test:80");
        assert_eq!(environment.list_proxied_targets(), ["http://other.test/"]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn download_creates_a_file_only_with_permission() {
    let site = Server::new(|request| {
        let attachment =
            Response::new(200, "application/zip").header("content-disposition", "attachment");
        match request.target.as_str() {
            "/" => respond_with_html("<a href=/small>Small</a> <a href=/large>Large</a>"),
            "/small" => attachment.body(b"PK\0\xff"),
            _ => attachment.body(vec![0; (16 << 20) + 1]),
        }
    });
    let turns = [
        json!({"url": site.origin}),
        build_action("download", "Small", "existing.zip"),
        build_click("Small"),
        json!({"actions": [{"action": "download", "text": "out/new.zip"}]}),
        build_action("download", "Large", "large.zip"),
    ];
    for (flags, expected) in [(&[][..], None), (&["--allow-write"][..], Some(b"PK\0\xff".to_vec()))]
    {
        let environment = TestEnvironment::with_browser_calls(&turns, &[]);
        environment.write("existing.zip", "original");
        let events = environment.exec_task(&site.origin).args(flags).run_for_events();
        assert_eq!(fs::read(environment.path("out/new.zip")).ok(), expected);
        assert_eq!(fs::read(environment.path("existing.zip")).unwrap(), b"original");
        assert_contains(events.get_output(4), "exceeds the limit of 16 MiB");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn profile_keeps_login_and_taints_the_run() {
    let environment = TestEnvironment::new(Server::raw(|request| match request.target.as_str() {
        "http://shop.test/login" => {
            respond_with_html("<script>localStorage.token = 'abc'</script>")
                .header("set-cookie", "user=ada")
        }
        _ => respond_with_html(
            "<p id=out></p><script>out.innerText = `[${document.cookie} ${localStorage.token}]`</script>",
        ),
    }));
    let open = |url: &str, flags: &[&str]| {
        let call = environment.call("browser", &json!({"url": url})).with_browser();
        call.args(&["--allow-host", "shop.test"]).args(flags).run().stdout
    };
    let profile = ["--browser-profile", "work"];
    open("http://shop.test/login", &profile);
    assert_contains(open("http://shop.test/", &profile), "[user=ada abc]");
    assert_contains(open("http://shop.test/", &[]), "[ undefined]");
    assert_contains(open("http://other.test/", &profile), "holds private data");

    let paths = ["login", "", ""].map(|path| format!("http://shop.test/{path}"));
    assert_eq!(environment.list_proxied_targets(), paths);
    let file = environment.path("~/.config/toolhost/browser-profiles/work.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
