//! The names of targets, suites, units and checks.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// Defines a name that is cheap to clone, reads as a `str`, and is written as a plain string.
macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl<Text: Into<Arc<str>>> From<Text> for $name {
            fn from(text: Text) -> Self {
                Self(text.into())
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, text: &&str) -> bool {
                *self.0 == **text
            }
        }

        impl $name {
            /// The text, without a copy of it.
            pub fn to_shared(&self) -> Arc<str> {
                self.0.clone()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                String::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    };
}

name_type! {
    /// What the build system calls a target, such as a package name or a label. The commands of a
    /// unit belong to the target `unit:NAME`.
    TargetId
}

name_type! {
    /// The name of a suite, unique in its target.
    SuiteName
}

name_type! {
    /// The name of a unit.
    UnitName
}

name_type! {
    /// What stands before the ids of one workspace's targets, such as `fuzz:`. The first workspace has none.
    IdPrefix
}

impl IdPrefix {
    /// The id as users and records have it. Units and tasks are named in config, and need no prefix.
    pub fn qualify(&self, id: &str) -> String {
        let is_configs = id.starts_with("unit:") || id.starts_with("task:");
        if is_configs { id.to_owned() } else { format!("{self}{id}") }
    }

    /// The same for the target of a check.
    pub fn qualify_check(&self, id: &CheckId) -> CheckId {
        if self.is_empty() {
            return id.clone();
        }
        CheckId { target: self.qualify(&id.target).into(), ..id.clone() }
    }
}

impl SuiteName {
    /// The suite that only compiles its target. Its time is that of compiling all of the target.
    pub const BUILD: &str = "build";
}

impl UnitName {
    /// The unit of all targets that no other owns.
    pub const CATCH_ALL: &str = "default";
    /// The unit under which compile checks are recorded. Config and output call them gates.
    pub const COMPILE_CHECKS: &str = "gates";

    /// The unit under which a task is recorded.
    pub fn of_task(task: &str) -> Self {
        format!("task:{task}").into()
    }

    /// The name of the task, if it is the unit of one.
    pub fn task(&self) -> Option<&str> {
        self.strip_prefix("task:")
    }

    /// The id under which the unit's commands are reported and recorded.
    pub fn commands_target(&self) -> TargetId {
        format!("unit:{self}").into()
    }
}

/// The smallest part of a target that runs by itself, such as one test binary.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Suite {
    /// The id of its target.
    pub target: TargetId,
    /// Unique in the target.
    pub name: SuiteName,
}

/// Names a suite, a command or a gate.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct CheckId {
    /// The unit that it runs in.
    pub unit: UnitName,
    /// The target's id.
    pub target: TargetId,
    /// Its name in the target.
    pub suite: SuiteName,
}

/// What running a check does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    /// The build system builds and runs a suite of tests.
    Test,
    /// The build system compiles a deployable binary by itself.
    Compile,
    /// A shell runs a command of a unit.
    Command,
    /// A shell runs the command of a task, for this target among others.
    Task,
}

impl CheckId {
    /// The id of a suite in a unit.
    pub fn new(unit: &UnitName, suite: Suite) -> Self {
        Self { unit: unit.clone(), target: suite.target, suite: suite.name }
    }

    /// The suite, without its unit.
    pub fn to_suite(&self) -> Suite {
        Suite { target: self.target.clone(), name: self.suite.clone() }
    }

    /// Files have no field for the kind. It follows from names that config cannot use.
    pub fn kind(&self) -> CheckKind {
        if self.unit == UnitName::COMPILE_CHECKS {
            CheckKind::Compile
        } else if self.unit.task().is_some() {
            CheckKind::Task
        } else if self.target.strip_prefix("unit:") == Some(&self.unit) {
            CheckKind::Command
        } else {
            CheckKind::Test
        }
    }

    /// Whether it is the suite that only compiles its target.
    pub fn is_build_of_tests(&self) -> bool {
        self.kind() == CheckKind::Test && self.suite == SuiteName::BUILD
    }

    /// Whether it is a unit's `build` command, which runs even when the unit's tests are skipped.
    pub fn is_build_command(&self) -> bool {
        self.kind() == CheckKind::Command && self.suite == "build"
    }
}
