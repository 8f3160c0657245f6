//! Commits two versions of a file to a new repository in the working directory, and reads them back.

use git2::{Commit, Error, Repository, Signature, Time};

fn main() -> Result<(), Error> {
    let repository = Repository::init_bare("repository.git")?;
    let first = commit(&repository, "hello\n", &[])?;
    let second = commit(&repository, "hello\nworld\n", &[&first])?;

    let mut history = repository.revwalk()?;
    history.push_head()?;
    let diff = repository.diff_tree_to_tree(Some(&first.tree()?), Some(&second.tree()?), None)?;
    println!("first blob: {}", repository.revparse_single("HEAD~:greeting")?.id());
    println!("commits: {}", history.count());
    println!("insertions: {}", diff.stats()?.insertions());
    Ok(())
}

fn commit<'r>(repository: &'r Repository, text: &str, parents: &[&Commit]) -> Result<Commit<'r>, Error> {
    let mut tree = repository.treebuilder(None)?;
    tree.insert("greeting", repository.blob(text.as_bytes())?, 0o100644)?;
    let tree = repository.find_tree(tree.write()?)?;
    let author = Signature::new("Author", "author@example.com", &Time::new(0, 0))?;
    repository.find_commit(repository.commit(Some("HEAD"), &author, &author, "Greet", &tree, parents)?)
}
