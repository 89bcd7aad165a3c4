//! The classes of file that can change what Bazel builds, and how a change to each is handled.

use downwind_core::graph::{Fallback, Recognised, Rule};

/// Every rule, in the order of the docs.
pub(crate) static ALL: &[&Rule] = &[
    &BUILD_FILE,
    &STARLARK_FILE,
    &PACKAGE_LIST,
    &MODULE_FILE,
    &MODULE_LOCKFILE,
    &REPOSITORY_INPUT,
    &LOCAL_OVERRIDE,
    &BAZEL_TOOLCHAIN,
    &PLATFORM,
    &BAZELRC,
    &BAZEL_VERSION,
    &WORKSPACE_FILE,
    &OPTION_FILE,
    &GIT_ATTRIBUTES,
    &UNSUPPORTED_OPTION,
];

pub(crate) static BUILD_FILE: Rule = Rule::followed(
    "build-file",
    "A BUILD file, or a file that its globs gain or lose",
    "The attributes and edges of each target, on both sides",
    "the tests that reach a changed target",
);

pub(crate) static STARLARK_FILE: Rule = Rule::followed(
    "starlark-file",
    "A `.bzl` file that a package loads",
    "The targets that its macros make, and Bazel's hash of each rule's code",
    "the tests that reach a target of its rules or macros",
);

pub(crate) static PACKAGE_LIST: Rule = Rule::followed(
    "package-list",
    "`.bazelignore` or `REPO.bazel`",
    "The targets on both sides",
    "the tests that appear, and those that reach a changed target",
);

pub(crate) static MODULE_FILE: Rule = Rule {
    fallback: Fallback::Broaden,
    ..Rule::followed(
        "module-file",
        "`MODULE.bazel`, or a file that it includes",
        "The targets and files of each repository, and the names that lead to it",
        "the users of the changed repositories; all, for the module's own name",
    )
};

pub(crate) static MODULE_LOCKFILE: Rule = Rule::followed(
    "module-lockfile",
    "`MODULE.bazel.lock`",
    "The targets and files of each repository",
    "the users of the changed targets",
);

pub(crate) static REPOSITORY_INPUT: Rule = Rule::followed(
    "repository-input",
    "A file that a module extension or repository rule loads or reads, such as a lockfile or a patch",
    "The targets and files of each repository",
    "the users of the changed targets",
);

pub(crate) static LOCAL_OVERRIDE: Rule = Rule::followed(
    "local-override",
    "A file of a module or repository that is kept in the checkout",
    "Its targets, with their sources traced back to the checkout",
    "the users of the changed targets",
);

pub(crate) static BAZEL_TOOLCHAIN: Rule = Rule::followed(
    "bazel-toolchain",
    "A toolchain, its registration or its sources",
    "The toolchains that analysis resolves for each target",
    "the tests that reach a target which uses it",
);

pub(crate) static PLATFORM: Rule = Rule::global(
    "platform",
    Recognised::Found("A platform that is in use, or a call of `register_execution_platforms`"),
);

pub(crate) static BAZELRC: Rule = Rule {
    fallback: Fallback::Broaden,
    ..Rule::followed(
        "bazelrc",
        "An rc file, or a file that it imports",
        "The options that Bazel really uses, and the configuration of each target",
        "the tests whose configuration or repositories change; all, for an option that acts elsewhere",
    )
};

pub(crate) static BAZEL_VERSION: Rule = Rule::global(
    "bazel-version",
    Recognised::Paths(&[".bazelversion", ".bazeliskrc", "tools/bazel"]),
);

pub(crate) static WORKSPACE_FILE: Rule = Rule::followed(
    "workspace-file",
    "`WORKSPACE`, `WORKSPACE.bazel` or `WORKSPACE.bzlmod`, where Bazel reads it",
    "The targets and files of each repository",
    "the users of the changed repositories; all, for the workspace's own name",
);

pub(crate) static OPTION_FILE: Rule = Rule::global(
    "option-file",
    Recognised::Found(
        "A file that an option names, such as a status script, or `platform_mappings`",
    ),
);

pub(crate) static GIT_ATTRIBUTES: Rule = Rule::global(
    "git-attributes",
    Recognised::Found(
        "A line of a `.gitattributes` that changes what is checked out, as `eol` or `filter` does",
    ),
);

pub(crate) static UNSUPPORTED_OPTION: Rule = Rule {
    fallback: Fallback::Unknown,
    ..Rule::global(
        "unsupported-option",
        Recognised::Found(
            "Any change under `--aspects`, `--experimental_action_listener` or `--package_path`",
        ),
    )
};
