//! Reads the objects that kubectl prints as JSON.

use serde_json::Value;

/// A field that is missing reads as empty.
#[derive(Debug, Clone, Default)]
pub struct Object(pub Value);

impl Object {
    /// kubectl prints one object, a list, or one object after another.
    pub fn parse_all(output: &str) -> serde_json::Result<Vec<Object>> {
        let mut objects = Vec::new();
        for document in serde_json::Deserializer::from_str(output).into_iter::<Value>() {
            let mut document = document?;
            match document.get_mut("items").map(Value::take) {
                Some(Value::Array(items)) => objects.extend(items.into_iter().map(Object)),
                Some(_) => {}
                None => objects.push(Object(document)),
            }
        }
        Ok(objects)
    }

    /// `pointer` has the form `/status/phase`.
    pub fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn optional_text(&self, pointer: &str) -> Option<String> {
        Some(self.text(pointer).to_owned()).filter(|text| !text.is_empty())
    }

    pub fn list(&self, pointer: &str) -> &[Value] {
        self.0.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The first entry of a list whose `field` has this value.
    pub fn entry(&self, pointer: &str, field: &str, value: &str) -> Option<Object> {
        self.list(pointer).iter().find(|entry| entry[field] == value).cloned().map(Object)
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn is_pod(&self) -> bool {
        self.kind() == "Pod"
    }

    pub fn is_claim(&self) -> bool {
        self.kind() == "PersistentVolumeClaim"
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// Such as `job/NAME`, which is how kubectl refers to an object.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind().to_ascii_lowercase(), self.name())
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.0["metadata"]["labels"][name].as_str()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][name].as_str()
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    /// Whether this is a pod or a Job that has not ended, and is not being deleted.
    pub fn is_active(&self) -> bool {
        let has_condition = |name: &str| {
            let condition = self.entry("/status/conditions", "type", name);
            condition.is_some_and(|condition| condition.text("/status") == "True")
        };
        let has_ended = match self.kind() {
            "Pod" => matches!(self.text("/status/phase"), "Succeeded" | "Failed"),
            "Job" => has_condition("Complete") || has_condition("Failed"),
            _ => true,
        };
        !has_ended && !self.is_being_deleted()
    }

    /// Whether this is an active pod that has the claim.
    pub fn uses_claim(&self, claim_name: &str) -> bool {
        let mut volumes = self.list("/spec/volumes").iter();
        self.is_active()
            && volumes.any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim_name)
    }

    /// A quantity such as `500m` or `10Gi`, in cores or bytes.
    pub fn quantity(&self, pointer: &str) -> Option<f64> {
        let text = self.text(pointer);
        let number = text.trim_end_matches(char::is_alphabetic);
        let factor = match &text[number.len()..] {
            "" => 1.0,
            "m" => 1e-3,
            suffix => {
                let prefix = suffix.strip_suffix('i');
                let mut prefixes = ["K", "M", "G", "T", "P", "E"].into_iter();
                let index =
                    prefixes.position(|it| it.eq_ignore_ascii_case(prefix.unwrap_or(suffix)))?;
                let base: f64 = if prefix.is_some() { 1024.0 } else { 1000.0 };
                base.powi(index as i32 + 1)
            }
        };
        Some(number.parse::<f64>().ok()? * factor)
    }
}
