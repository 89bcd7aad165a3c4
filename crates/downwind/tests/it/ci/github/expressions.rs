//! GitHub's expressions, as far as the generated workflow has them.

use std::iter::Peekable;
use std::vec::IntoIter;

use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

/// `contexts` has `github`, `steps` and the like.
pub fn evaluate(expression: &str, contexts: &Value) -> Value {
    let token = Regex::new(r"'(?:[^']|'')*'|[\w-]+|==|!=|&&|\|\||\S").unwrap();
    let tokens: Vec<&str> = token.find_iter(expression).map(|found| found.as_str()).collect();
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), contexts };
    let value = parser.either();
    assert_eq!(parser.tokens.next(), None, "in {expression}");
    value
}

/// The text with each `${{ … }}` evaluated.
pub fn interpolate(text: &str, contexts: &Value) -> String {
    let fill = |found: &Captures<'_>| to_text(&evaluate(&found[1], contexts));
    Regex::new(r"\$\{\{(.*?)\}\}").unwrap().replace_all(text, fill).into_owned()
}

/// The value of a key that is an expression with or without its braces, such as `if`.
pub fn evaluate_key(text: &str, contexts: &Value) -> Value {
    evaluate(text.trim_start_matches("${{").trim_end_matches("}}"), contexts)
}

pub fn to_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn is_true(value: &Value) -> bool {
    ![json!(null), json!(false), json!(""), json!(0)].contains(value)
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<&'a str>>,
    contexts: &'a Value,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn either(&mut self) -> Value {
        let left = self.both();
        if !self.takes("||") {
            return left;
        }
        let right = self.either();
        if is_true(&left) { left } else { right }
    }

    fn both(&mut self) -> Value {
        let left = self.comparison();
        if !self.takes("&&") {
            return left;
        }
        let right = self.both();
        if is_true(&left) { right } else { left }
    }

    fn comparison(&mut self) -> Value {
        let left = self.operand();
        if self.takes("==") {
            json!(left == self.operand())
        } else if self.takes("!=") {
            json!(left != self.operand())
        } else {
            left
        }
    }

    fn operand(&mut self) -> Value {
        let mut value = match self.tokens.next().unwrap() {
            "!" => return json!(!is_true(&self.operand())),
            text if text.starts_with('\'') => json!(text[1..text.len() - 1].replace("''", "'")),
            name if self.takes("(") => self.call(name),
            word => serde_json::from_str(word).unwrap_or_else(|_| self.contexts[word].clone()),
        };
        loop {
            if self.takes(".") {
                value = value[self.tokens.next().unwrap()].clone();
            } else if self.takes("[") {
                value = value[self.either().as_u64().unwrap() as usize].clone();
                assert!(self.takes("]"));
            } else {
                return value;
            }
        }
    }

    fn call(&mut self, name: &str) -> Value {
        let mut arguments = Vec::new();
        while !self.takes(")") {
            arguments.push(self.either());
            self.takes(",");
        }
        match name {
            "always" => json!(true),
            "cancelled" => json!(false),
            "fromJSON" => serde_json::from_str(&to_text(&arguments[0])).unwrap_or_default(),
            // No test changes a lockfile.
            "hashFiles" => json!("lockfiles"),
            _ => panic!("the function {name} is not known"),
        }
    }
}
