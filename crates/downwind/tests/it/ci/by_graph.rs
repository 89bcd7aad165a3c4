//! Plans and bases by Bazel's graph. The scenario is played on the server of `bazel_graph`.

use std::fs;

use super::{Planned, push_to_main, with_named_store};
use crate::bazel_monorepo::Monorepo;

pub fn a_sharded_push_becomes_the_base_of_the_next(repo: &Monorepo) {
    let config = repo.path("downwind.toml");
    fs::write(
        config,
        "[trust]\nrecheck_percent = 0\n[bazel.configurations]\na = []\nb = ['--test_arg=b']\n",
    )
    .unwrap();
    let first = repo.commit();
    let view = with_named_store(&repo.with_bazel(repo));
    let pushed = push_to_main(&view, &"0".repeat(40));
    let args = "//core/... //web:test --configuration a";
    let planned = Planned::new(&pushed, format!("{args} --group-by path"));
    assert_eq!(planned.groups(), ["core: //core:test", "web: //web:test"]);
    planned.run_all(&pushed).gate(&pushed, "").assert_success();

    repo.edit("core/a.txt");
    repo.commit();
    let pushed = push_to_main(&view, &first);
    let same = pushed.affected_with(args);
    let wider = pushed.affected_with(format!("{args} --configuration b"));
    repo.git("reset --hard main");
    same.assert_mapped(&["//core:test"]);
    wider.assert_everything();
}
