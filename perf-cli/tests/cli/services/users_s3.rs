//! A SeaweedFS on loopback, standing in for a user's S3: with secret keys, and with HTTPS.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};

use super::processes::{Process, wait_until};
use crate::support::{Ran, Sandbox};

pub const KEY: &str = "AKIAOFTHEUSER";
pub const SECRET: &str = "s3cret/w0rd+";

pub struct UsersS3 {
    pub http: String,
    pub https: String,
    server: Child,
    folder: Sandbox,
}

impl UsersS3 {
    pub fn start() -> UsersS3 {
        let folder = Sandbox::new();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
                       -out cert.pem -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 \
                       -addext basicConstraints=critical,CA:FALSE";
        Ran::of(folder.program("openssl").args(request.split_whitespace())).expect_code(0);
        folder.write("master.toml", "[master.volume_growth]\ncopy_1 = 1\n");

        // It also takes each port + 10000. These are apart from any that chperf picks.
        let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
        let mut starts = std::iter::repeat_with(|| rand::random_range(1200..1990_u16));
        let first = starts.find(|&at| (at..at + 5).all(|p| is_free(p) && is_free(p + 10_000)));
        let [master, volume, filer, http, https] = [0, 1, 2, 3, 4].map(|n| first.unwrap() + n);
        let line = format!(
            "-logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
             -master.port={master} -volume.port={volume} -filer.port={filer} -volume.max=64 \
             -master.volumeSizeLimitMB=64 -filer.localSocket=f.sock -s3.localSocket=s.sock \
             -s3 -s3.port={http} -s3.port.https={https} -s3.port.iceberg=0 \
             -s3.cert.file=cert.pem -s3.key.file=key.pem"
        );
        let mut server = folder.program("weed");
        server.args(line.split_whitespace()).stdout(Stdio::null()).stderr(Stdio::null());
        server.env("AWS_ACCESS_KEY_ID", KEY).env("AWS_SECRET_ACCESS_KEY", SECRET);
        let s3 = UsersS3 {
            http: format!("http://127.0.0.1:{http}"),
            https: format!("https://127.0.0.1:{https}"),
            server: server.env("HOME", folder.root()).spawn().expect("this test needs weed"),
            folder,
        };
        wait_until("S3 answers", || s3.curl("", &[]).code == Some(0));
        s3
    }

    /// Gives a run the keys, and has it trust the certificate.
    pub fn admit<'a>(&self, run: &'a mut Command) -> &'a mut Command {
        run.env("AWS_ACCESS_KEY_ID", KEY).env("AWS_SECRET_ACCESS_KEY", SECRET);
        run.env("SSL_CERT_FILE", self.folder.path("cert.pem"))
    }

    /// Makes a bucket, or an object.
    pub fn put(&self, path: &str, content: &str) {
        self.curl(path, &["--request", "PUT", "--data-raw", content]).expect_code(0);
    }

    pub fn keys(&self, bucket: &str) -> Vec<String> {
        let listing = self.curl(bucket, &[]).expect_code(0).stdout;
        let keys = listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        let mut keys: Vec<_> = keys.map(str::to_owned).collect();
        keys.sort();
        keys
    }

    fn curl(&self, path: &str, options: &[&str]) -> Ran {
        let mut curl = self.folder.program("curl");
        curl.args(["--silent", "--fail-with-body", "--noproxy", "*"]).args(options);
        curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{KEY}:{SECRET}")]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        Ran::of(curl.arg(format!("{}/{path}", self.http)))
    }

    pub fn stop(&mut self) {
        if let Ok(None) = self.server.try_wait() {
            let sockets = Process::with_id(&self.server.id().to_string()).socket_files();
            self.server.kill().ok();
            self.server.wait().ok();
            sockets.iter().for_each(|socket| _ = fs::remove_file(socket));
        }
    }
}

impl Drop for UsersS3 {
    fn drop(&mut self) {
        self.stop();
    }
}
