//! One namespace of the cluster, with its own user, so that tests can run side by side.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Kubernetes;

pub const ADMINISTRATOR: &str = "admin";

#[derive(Debug)]
pub struct Namespace<'a> {
    pub cluster: &'a Kubernetes,
    /// This is the name of its user too.
    pub name: String,
    user_prefix: Vec<String>,
    administrator_prefix: Vec<String>,
}

impl<'a> Namespace<'a> {
    pub(super) fn create(cluster: &'a Kubernetes, name: &str) -> Result<Namespace<'a>> {
        let prefix_for =
            |user| cluster.command_prefix(&write_kubeconfig(cluster.dir.path(), user, name)?);
        let namespace = Namespace {
            cluster,
            name: name.to_owned(),
            user_prefix: prefix_for(name)?,
            administrator_prefix: prefix_for(ADMINISTRATOR)?,
        };
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {
                "name": name,
                "labels": { "pod-security.kubernetes.io/enforce": "restricted" },
            },
        });
        namespace.apply(&manifest.to_string())?;
        // No pod can be created before this exists.
        namespace.kubectl(&["wait", "--for=create", "--timeout=2m", "serviceaccount/default"])?;
        Ok(namespace)
    }

    /// The arguments to put before a command so that it acts in this namespace, as its user.
    pub fn user_prefix(&self) -> &[String] {
        &self.user_prefix
    }

    /// The same, with every permission.
    pub fn administrator_prefix(&self) -> &[String] {
        &self.administrator_prefix
    }

    /// Runs kubectl as the administrator, and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.kubectl_with_input(arguments, "")
    }

    /// Creates or updates the objects of a manifest, as the administrator.
    pub fn apply(&self, manifest: &str) -> Result<()> {
        self.kubectl_with_input(&["apply", "--server-side", "--filename", "-"], manifest)?;
        Ok(())
    }

    /// The objects of some kinds, such as `pods,jobs`.
    pub fn list(&self, kinds: &str) -> Result<Vec<Value>> {
        let mut list: Value = serde_json::from_str(&self.kubectl(&["get", kinds, "-o", "json"])?)?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut kubectl = Command::new(&self.administrator_prefix[0])
            .args(&self.administrator_prefix[1..])
            .arg("kubectl")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(mut stdin) = kubectl.stdin.take() {
            stdin.write_all(input.as_bytes())?;
        }
        let output = kubectl.wait_with_output()?;
        let message = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "kubectl {arguments:?} failed: {message}");
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// Writes a configuration with one context, `rig`. Any other user than the administrator is
/// impersonated, and so has only the permissions that are bound to that name.
pub fn write_kubeconfig(rig_dir: &Path, user: &str, namespace: &str) -> Result<PathBuf> {
    let mut credentials = json!({ "token": "rig-token" });
    if user != ADMINISTRATOR {
        credentials["as"] = user.into();
    }
    let cluster = json!({
        "server": "https://127.0.0.1:6443",
        "certificate-authority": rig_dir.join("certificates/apiserver.crt"),
    });
    let context = json!({ "cluster": "rig", "user": user, "namespace": namespace });
    let configuration = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": "rig", "cluster": cluster }],
        "users": [{ "name": user, "user": credentials }],
        "contexts": [{ "name": "rig", "context": context }],
        "current-context": "rig",
    });
    let path = rig_dir.join(format!("{user}@{namespace}.kubeconfig"));
    fs::write(&path, configuration.to_string())?;
    Ok(path)
}
