//! Puts the names of targets into a user's shell command, so that no name is read as shell code.

/// Where they go.
pub const PLACEHOLDER: &str = "{packages}";
/// Well within what every supported system allows for one command's arguments.
const BYTES_PER_CALL: usize = 96 << 10;

/// One start of a shell.
#[derive(Debug, PartialEq, Eq)]
pub struct ScriptCall {
    /// What it runs.
    pub script: String,
    /// `$1` and those after it.
    pub parameters: Vec<String>,
}

/// As few calls as can hold every target's arguments. With no placeholder, those go last.
pub fn calls_for_targets(script: &str, targets: &[Vec<String>]) -> Vec<ScriptCall> {
    let pieces = around_placeholders(script);
    let copies = (pieces.len() - 1).max(1);
    let mut calls = Vec::new();
    let mut rest = targets;
    while !rest.is_empty() {
        let mut size = 0;
        let fits = |arguments: &&Vec<String>| {
            let sizes = arguments.iter().map(|argument| argument.len() + 1 + size_of::<usize>());
            size += copies * sizes.sum::<usize>();
            size <= BYTES_PER_CALL
        };
        let (batch, later) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        calls.push(call(&pieces, batch.concat()));
        rest = later;
    }
    calls
}

/// A plain word is written out, so that it also works inside quotes. Any other is a parameter.
fn call(pieces: &[&str], arguments: Vec<String>) -> ScriptCall {
    if let [whole] = pieces {
        return ScriptCall {
            script: format!("{} \"$@\"", whole.trim_end()),
            parameters: arguments,
        };
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+./:@".contains(&byte);
    let mut parameters = Vec::new();
    let mut words = Vec::new();
    for argument in arguments {
        if argument.bytes().all(is_plain) {
            words.push(argument);
        } else {
            parameters.push(argument);
            words.push(format!("\"${{{}}}\"", parameters.len()));
        }
    }
    ScriptCall { script: pieces.join(&words.join(" ")), parameters }
}

/// `${packages}` is the shell's own variable, and stays.
fn around_placeholders(script: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (at, _) in script.match_indices(PLACEHOLDER) {
        if !script[..at].ends_with('$') {
            pieces.push(&script[start..at]);
            start = at + PLACEHOLDER.len();
        }
    }
    pieces.push(&script[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_call(script: &str, names: &[&str]) -> (String, Vec<String>) {
        let targets: Vec<_> = names.iter().map(|name| vec![(*name).to_owned()]).collect();
        let [call] = calls_for_targets(script, &targets).try_into().unwrap();
        (call.script, call.parameters)
    }

    #[test]
    fn a_name_that_a_shell_would_read_is_a_parameter() {
        let (script, parameters) = only_call("lint {packages} -- ${packages}", &["//a:b", "$(x)"]);
        assert_eq!(script, r#"lint //a:b "${1}" -- ${packages}"#);
        assert_eq!(parameters, ["$(x)"]);
    }

    #[test]
    fn with_no_placeholder_the_names_go_last() {
        assert_eq!(only_call("lint\n", &["a"]), (r#"lint "$@""#.to_owned(), vec!["a".to_owned()]));
    }

    #[test]
    fn too_many_names_are_spread_over_calls() {
        let targets = vec![vec!["x".repeat(1000)]; 100];
        let calls = calls_for_targets("{packages} {packages}", &targets);
        assert!(calls.iter().all(|call| call.script.len() <= BYTES_PER_CALL));
        assert_eq!(
            calls.iter().map(|call| call.script.matches('x').count()).sum::<usize>(),
            200_000
        );
    }
}
