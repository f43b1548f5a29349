//! Debian's `chromium`, driven over WebDriver on loopback. It can open files and nothing else.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Ran;

pub struct Browser {
    driver: Child,
    /// The session's URL.
    session: String,
    _folder: TempDir,
}

impl Browser {
    pub fn start() -> Browser {
        let folder = TempDir::new().unwrap();
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .env("TMPDIR", folder.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("this test needs Debian's chromium and chromium-driver");
        let port = BufReader::new(driver.stdout.as_mut().unwrap()).lines().find_map(|line| {
            let line = line.ok()?;
            line.split_once("successfully on port ")?.1.trim_end_matches('.').parse::<u16>().ok()
        });
        let session = format!("http://127.0.0.1:{}/session", port.expect("chromedriver's port"));
        let mut browser = Browser { driver, session, _folder: folder };
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=1280,900",
        ];
        let wanted = json!({
            "goog:chromeOptions": { "args": args },
            "goog:loggingPrefs": { "browser": "WARNING" },
            "timeouts": { "script": 300_000 },
        });
        let opened = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    pub fn open(&self, file: &Path) {
        self.post("/url", json!({ "url": format!("file://{}", file.display()) }));
    }

    /// The value of a JavaScript expression, awaited.
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each matching element that is on show.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let shown = ".filter(it => it.checkVisibility()).map(it => it.textContent)";
        serde_json::from_value(self.eval(&format!("{all}{shown}"))).unwrap()
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Replaces what a field holds.
    pub fn type_into(&self, selector: &str, text: &str) {
        const SELECT_ALL_AND_DELETE: &str = "\u{e009}a\u{e000}\u{e003}";
        self.press(selector, &format!("{SELECT_ALL_AND_DELETE}{text}"));
    }

    /// Gives an element the focus, and sends these WebDriver keys.
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }

    pub fn clipboard(&self) -> Value {
        let permission = json!({ "descriptor": { "name": "clipboard-read" }, "state": "granted" });
        self.post("/permissions", permission);
        self.eval("navigator.clipboard.readText()")
    }

    pub fn resize(&self, width: u32) {
        let params =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": true });
        self.emulate("setDeviceMetricsOverride", params);
        self.settle();
    }

    /// Makes later calls act inside an `iframe`.
    pub fn enter(&self, selector: &str) {
        self.post("/frame", json!({ "id": self.find(selector) }));
    }

    pub fn prefer_scheme(&self, scheme: &str) {
        let params = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.emulate("setEmulatedMedia", params);
    }

    /// Script errors, and anything that the page tried to load and could not.
    pub fn complaints(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" }))
    }

    /// Waits until what the last action changed has been drawn.
    pub fn settle(&self) {
        self.eval("new Promise(done => requestAnimationFrame(() => setTimeout(done)))");
    }

    fn emulate(&self, what: &str, params: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({ "cmd": format!("Emulation.{what}"), "params": params }),
        );
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.find(selector);
        let id = element.as_object().and_then(|it| it.values().next()?.as_str()).unwrap();
        self.post(&format!("/element/{id}/{action}"), body);
        self.settle();
    }

    fn find(&self, selector: &str) -> Value {
        self.post("/element", json!({ "using": "css selector", "value": selector }))
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let ran = Ran::of(self.curl(path).arg("--data-raw").arg(body.to_string()));
        assert_eq!(ran.code, Some(0), "{path} {body}: {ran}");
        serde_json::from_str::<Value>(&ran.stdout).unwrap()["value"].take()
    }

    fn curl(&self, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail-with-body", "--noproxy", "*", "--max-time", "300"]);
        curl.arg(format!("{}{path}", self.session));
        curl
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session is what ends chromium.
        self.curl("").args(["--request", "DELETE"]).output().ok();
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}
