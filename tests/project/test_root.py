from tower.project import root


def test_each_work_tree_is_its_own_project(scratch):
    scratch.repository()
    scratch.git("worktree", "add", "-q", "trees/other")

    assert root.find(str(scratch.write("a/b", "").parent)) == str(scratch.project)
    assert root.find(str(scratch.write("trees/other/a/b", "").parent)) == str(scratch.project / "trees/other")


def test_a_git_folder_in_a_shared_folder_makes_no_project(scratch):
    (scratch.root / ".git").mkdir()
    scratch.root.chmod(0o1700)

    assert root.find(str(scratch.project)) == str(scratch.project)
