//! The variables from which shared stores take their settings and credentials.

use std::collections::BTreeMap;

use crate::error::Error;

/// Variables, of which an empty one counts as unset.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// This process's variables.
    pub fn of_process() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// A value that goes into an HTTP header, where a client may panic on a bad one.
    pub(crate) fn header(&self, name: &'static str) -> Result<Option<&str>, Error> {
        match self.get(name) {
            Some(value) if value.contains(char::is_control) => {
                Err(Error::Variable(name, "holds a line break or another control character"))
            }
            value => Ok(value),
        }
    }

    pub(crate) fn is_on(&self, name: &'static str) -> Result<bool, Error> {
        match self.get(name).map(str::to_ascii_lowercase).as_deref() {
            Some("1" | "true" | "yes" | "on") => Ok(true),
            Some("0" | "false" | "no" | "off") | None => Ok(false),
            Some(_) => Err(Error::Variable(name, "is neither `true` nor `false`")),
        }
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let mut variables: BTreeMap<String, String> =
            variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        variables.retain(|_, value| !value.is_empty());
        Self(variables)
    }
}
