//! The variables that glibc reads for a program. It does not go through `getenv` as others do.

/// Those of the loader and the allocator.
pub(super) const OF_EVERY_PROGRAM: &[&str] = &[
    "GLIBC_TUNABLES",
    "LD_AUDIT",
    "LD_BIND_NOW",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "MALLOC_CHECK_",
    "MALLOC_PERTURB_",
];

/// Parts of the names of functions, and the variables that a call of one may read.
const OF_FUNCTIONS: &[(&[&str], &[&str])] = &[
    (
        &[
            "ctime",
            "ftime",
            "getdate",
            "gmtime",
            "localtime",
            "mktime",
            "ptime",
            "syslog",
            "timegm",
            "timelocal",
            "tzname",
            "tzset",
        ],
        &["DATEMSK", "TZ", "TZDIR"],
    ),
    (
        &["catopen", "gettext", "iconv", "newlocale", "setlocale"],
        &[
            "GCONV_PATH",
            "LANG",
            "LANGUAGE",
            "LC_ADDRESS",
            "LC_ALL",
            "LC_COLLATE",
            "LC_CTYPE",
            "LC_IDENTIFICATION",
            "LC_MEASUREMENT",
            "LC_MESSAGES",
            "LC_MONETARY",
            "LC_NAME",
            "LC_NUMERIC",
            "LC_PAPER",
            "LC_TELEPHONE",
            "LC_TIME",
            "LOCPATH",
            "NLSPATH",
            "OUTPUT_CHARSET",
        ],
    ),
    (
        &["getaddrinfo", "gethostby", "getnameinfo", "res_"],
        &["HOSTALIASES", "LOCALDOMAIN", "RESOLV_HOST_CONF", "RES_OPTIONS"],
    ),
    (&["argp_", "fnmatch", "getopt"], &["ARGP_HELP_FMT", "POSIXLY_CORRECT"]),
    (&["glob"], &["HOME"]),
    (&["fmtmsg"], &["MSGVERB", "SEV_LEVEL"]),
];

/// The functions that can read any variable.
const EXPANDING_FUNCTIONS: [&str; 1] = ["wordexp"];

/// Those that glibc may read for a file with these imports.
pub(super) fn read_for(imports: &[String]) -> Vec<&'static str> {
    let is_imported = |part: &&str| imports.iter().any(|import| import.contains(part));
    let used = OF_FUNCTIONS.iter().filter(|(parts, _)| parts.iter().any(is_imported));
    used.flat_map(|(_, variables)| variables.iter().copied()).collect()
}

/// Whether glibc may read any variable for it.
pub(super) fn reads_any_for(imports: &[String]) -> bool {
    imports.iter().any(|import| EXPANDING_FUNCTIONS.contains(&&**import))
}
