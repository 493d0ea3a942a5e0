//! A real MinIO or SeaweedFS server, in a network namespace of its own and with its data in memory.
//!
//! The rig looks at the bucket with curl, so that it shares no code with the client under test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::{
    ACCESS_KEY, BUCKET, ClientEnvironment, FOREIGN_CONTENT, FOREIGN_KEYS, FOREIGN_UPLOAD_KEY,
    Leftover, ObjectStore, REGION, SECRET_KEY, assert_foreign_data_is_intact, isolated_environment,
};
use crate::kubernetes::Kubernetes;
use crate::temporary;
use crate::tool::run_tool;

/// The server's name. For clients of the rig, it and the bucket's host below it are on loopback.
const HOST: &str = "s3.test";
const PORT: u16 = 9000;
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Starts the program `$0` with a private `/tmp`, where SeaweedFS leaves its sockets. The program
/// is opened first, because it may itself lie below `/tmp`.
const START_IN_NAMESPACES: &str = r#"ip link set lo up && exec 3<"$0" \
    && mount -t tmpfs tmpfs /tmp && touch isolated && exec /proc/self/fd/3 "$@""#;

const MAKE_CERTIFICATES: &str = r#"cd "$0" \
    && new_key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2' \
    && openssl req -x509 $new_key -subj '/CN=Test CA' -keyout ca.key -out ca.crt \
    && openssl req -x509 $new_key -subj "/CN=$1" -CA ca.crt -CAkey ca.key \
        -addext "subjectAltName=DNS:$1,DNS:*.$1" -addext basicConstraints=CA:FALSE \
        -keyout certs/private.key -out certs/public.crt"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerProduct {
    Minio,
    SeaweedFs,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ServerOptions {
    /// Whether it speaks TLS, with a certificate from a private CA. Only MinIO is set up for that.
    pub has_tls: bool,
    pub is_versioned: bool,
}

#[derive(Debug)]
pub struct ObjectServer {
    options: ServerOptions,
    host: &'static str,
    process: Child,
    has_foreign_data: bool,
    dir: tempfile::TempDir,
}

impl ObjectServer {
    pub fn start(product: ServerProduct, options: ServerOptions) -> Result<ObjectServer> {
        Self::start_in(None, product, options)
    }

    /// Starts MinIO on the node of a cluster, where its pods can reach it.
    pub fn start_on_node(cluster: &Kubernetes) -> Result<ObjectServer> {
        Self::start_in(Some(cluster), ServerProduct::Minio, ServerOptions::default())
    }

    fn start_in(
        cluster: Option<&Kubernetes>,
        product: ServerProduct,
        options: ServerOptions,
    ) -> Result<ObjectServer> {
        let dir = temporary().tempdir_in("/dev/shm")?;
        for name in ["data", "certs"] {
            fs::create_dir(dir.path().join(name))?;
        }
        fs::write(
            dir.path().join("hosts"),
            format!("127.0.0.1 localhost {HOST} {BUCKET}.{HOST}\n"),
        )?;
        if options.has_tls {
            run_tool("sh", ["-c", MAKE_CERTIFICATES, &dir.path().display().to_string(), HOST])?;
        }
        let log = fs::File::create(dir.path().join("log"))?;
        let mut command = Command::new("setpriv");
        // The server ends with the test, even if that is killed.
        command.args(["--pdeathsig", "KILL"]);
        let (host, address) = match cluster {
            Some(cluster) => {
                let network = format!("--net=/proc/{}/ns/net", cluster.node_process_id()?);
                command.args(["nsenter", &network, "unshare", "--mount"]);
                (Kubernetes::NODE_ADDRESS, Kubernetes::NODE_ADDRESS)
            }
            None => {
                command.args(["unshare", "--net", "--mount"]);
                (HOST, "127.0.0.1")
            }
        };
        command.args(["sh", "-c", START_IN_NAMESPACES]).current_dir(dir.path());
        match product {
            ServerProduct::Minio => add_minio(&mut command, address)?,
            ServerProduct::SeaweedFs => add_seaweedfs(&mut command, dir.path())?,
        }
        let process = command.stdout(log.try_clone()?).stderr(log).spawn()?;

        let mut server = ObjectServer { options, host, process, has_foreign_data: false, dir };
        // Until then, a request would go to this machine's own network.
        server.wait_until(|server| Ok(fs::metadata(server.dir.path().join("isolated"))?))?;
        server.wait_until(|server| server.create_bucket(BUCKET))?;
        if options.is_versioned {
            server.enable_versioning()?;
        }
        for key in FOREIGN_KEYS {
            let path = format!("{BUCKET}/{key}");
            server.wait_until(|server| server.request("PUT", &path, Some(FOREIGN_CONTENT)))?;
        }
        server.request("POST", &format!("{BUCKET}/{FOREIGN_UPLOAD_KEY}?uploads="), None)?;
        server.has_foreign_data = true;
        Ok(server)
    }

    /// The certificate of the private CA.
    pub fn ca_file(&self) -> PathBuf {
        self.dir.path().join("ca.crt")
    }

    pub fn create_bucket(&self, name: &str) -> Result<String> {
        self.request("PUT", name, None)
    }

    pub fn enable_versioning(&self) -> Result<String> {
        let enabled = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
        self.request("PUT", &format!("{BUCKET}?versioning="), Some(enabled))
    }

    /// A command that runs where it can reach the server, with a client's environment.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let prefix = self.command_prefix();
        let mut command = Command::new(&prefix[0]);
        command.args(&prefix[1..]).arg(program.as_ref());
        for (name, value) in self.client_environment() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// A curl that signs its requests.
    pub fn curl(&self) -> Command {
        let mut curl = self.curl_for_service("s3");
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl
    }

    /// The variables with temporary keys from MinIO, which may do only what an IAM policy allows.
    pub fn keys_limited_to(&self, policy: &str) -> Result<ClientEnvironment> {
        let mut curl = self.curl_for_service("sts");
        curl.args(["--data", "Action=AssumeRole&Version=2011-06-15"]);
        curl.args(["--data-urlencode", &format!("Policy={policy}"), &self.endpoint()]);
        let xml = String::from_utf8(curl.output()?.stdout)?;
        let document = roxmltree::Document::parse(&xml)?;
        let mut variables = Vec::new();
        for (variable, element) in [
            ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
            ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
            ("AWS_SESSION_TOKEN", "SessionToken"),
        ] {
            let node = document.descendants().find(|node| node.has_tag_name(element));
            let value = node.and_then(|node| node.text()).with_context(|| xml.clone())?;
            variables.push((variable.to_owned(), Some(value.to_owned())));
        }
        Ok(variables)
    }

    fn curl_for_service(&self, service: &str) -> Command {
        let mut curl = self.command("curl");
        curl.args(["--silent", "--show-error"]);
        curl.args(["--aws-sigv4", &format!("aws:amz:{REGION}:{service}")]);
        curl.args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}")]);
        if self.options.has_tls {
            curl.arg("--cacert").arg(self.ca_file());
        }
        curl
    }

    /// Sends one request, and returns the body of its reply. curl signs a query as it is written,
    /// so its parameters must be sorted and must each have an equals sign.
    pub fn request(&self, method: &str, path: &str, body: Option<&str>) -> Result<String> {
        let mut curl = self.curl();
        curl.args(["--fail-with-body", "--max-time", "30", "--request", method]);
        if let Some(body) = body {
            curl.args(["--header", "content-type: text/plain", "--data-binary", body]);
        }
        let output = curl.arg(format!("{}/{path}", self.endpoint())).output()?;
        let reply = String::from_utf8_lossy(&output.stdout).into_owned();
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{method} {path} failed: {error} {reply}");
        Ok(reply)
    }

    /// How many requests of these kinds, such as `GetObject`, MinIO says that it has answered.
    pub fn minio_request_count(&self, operations: &[&str]) -> Result<u64> {
        let metrics = self.request("GET", "minio/metrics/v3/api/requests", None)?;
        let mut count = 0.0;
        for operation in operations {
            let start = format!("minio_api_requests_total{{name=\"{operation}\"");
            for line in metrics.lines().filter(|line| line.starts_with(&start)) {
                count += line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?;
            }
        }
        Ok(count as u64)
    }

    fn wait_until<T>(&mut self, attempt: impl Fn(&ObjectServer) -> Result<T>) -> Result<()> {
        let start = Instant::now();
        while let Err(error) = attempt(self) {
            if start.elapsed() > START_TIMEOUT || self.process.try_wait()?.is_some() {
                let log = fs::read_to_string(self.dir.path().join("log"))?;
                bail!("the server did not become ready: {error}\n{log}");
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// The first page of versions and of uploads. If there is more, that is not empty either.
    fn everything(&self) -> Result<Vec<Leftover>> {
        let mut all = Vec::new();
        for listing in ["versions", "uploads"] {
            let xml = self.request("GET", &format!("{BUCKET}?{listing}="), None)?;
            for entry in roxmltree::Document::parse(&xml)?.root_element().children() {
                let key_node = entry.children().find(|node| node.has_tag_name("Key"));
                let key = key_node.and_then(|node| node.text()).unwrap_or_default().to_owned();
                match entry.tag_name().name() {
                    "Version" => all.push(Leftover::Version(key)),
                    "DeleteMarker" => all.push(Leftover::DeleteMarker(key)),
                    "Upload" => all.push(Leftover::UnfinishedUpload(key)),
                    _ => {}
                }
            }
        }
        Ok(all)
    }

    fn check_foreign_data(&self) -> Result<()> {
        for key in FOREIGN_KEYS {
            let content = self.request("GET", &format!("{BUCKET}/{key}"), None)?;
            ensure!(content == FOREIGN_CONTENT, "{key} was changed");
        }
        let upload = Leftover::UnfinishedUpload(FOREIGN_UPLOAD_KEY.to_owned());
        ensure!(self.everything()?.contains(&upload), "the foreign upload was aborted");
        Ok(())
    }
}

impl ObjectStore for ObjectServer {
    fn endpoint(&self) -> String {
        let scheme = if self.options.has_tls { "https" } else { "http" };
        format!("{scheme}://{}:{PORT}", self.host)
    }

    fn client_environment(&self) -> ClientEnvironment {
        // Nothing listens on this port of the namespace.
        isolated_environment(&self.endpoint(), "http://127.0.0.1:1")
    }

    fn command_prefix(&self) -> Vec<String> {
        let network = format!("--net=/proc/{}/ns/net", self.process.id());
        let use_hosts_file = r#"mount --bind "$0" /etc/hosts && exec "$@""#;
        let hosts_file = self.dir.path().join("hosts").display().to_string();
        ["nsenter", &network, "unshare", "--mount", "sh", "-c", use_hosts_file, &hosts_file]
            .map(str::to_owned)
            .into()
    }

    fn leftovers(&self) -> Result<Vec<Leftover>> {
        Ok(self.everything()?.into_iter().filter(|leftover| !leftover.is_foreign()).collect())
    }
}

impl Drop for ObjectServer {
    fn drop(&mut self) {
        let harm = if self.has_foreign_data { self.check_foreign_data().err() } else { None };
        let _ = self.process.kill().and_then(|()| self.process.wait());
        assert_foreign_data_is_intact(harm);
    }
}

/// The programs are where `.ci/run` installs them, unless a variable names another folder.
fn find_program(name: &str) -> Result<PathBuf> {
    let installed = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/object-stores");
    let folder = std::env::var_os("IOGAUGE_OBJECT_STORES").unwrap_or(installed.into());
    let path = Path::new(&folder).join("bin").join(name);
    path.canonicalize().with_context(|| format!("no {}: see .ci/run", path.display()))
}

fn add_minio(command: &mut Command, address: &str) -> Result<()> {
    command.arg(find_program("minio")?);
    command.args(["server", "--address", &format!("{address}:{PORT}")]);
    command.args(["--certs-dir", "certs", "--quiet", "data"]);
    command.envs([
        ("MINIO_ROOT_USER", ACCESS_KEY),
        ("MINIO_ROOT_PASSWORD", SECRET_KEY),
        ("MINIO_SITE_REGION", REGION),
        ("MINIO_DOMAIN", HOST),
        ("MINIO_PROMETHEUS_AUTH_TYPE", "public"),
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
        ("MINIO_CALLHOME_ENABLE", "off"),
    ]);
    Ok(())
}

fn add_seaweedfs(command: &mut Command, dir: &Path) -> Result<()> {
    let identities = serde_json::json!({ "identities": [{
        "name": "tester",
        "credentials": [{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }],
        "actions": ["Admin", "Read", "Write", "List"],
    }] });
    fs::write(dir.join("s3.json"), identities.to_string())?;
    let arguments = "server -dir=data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
        -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=64 -s3 -s3.port.iceberg=0 \
        -s3.config=s3.json";
    command.arg(find_program("weed")?).args(arguments.split(' ')).arg(format!("-s3.port={PORT}"));
    command.env("TMPDIR", "/tmp");
    Ok(())
}
