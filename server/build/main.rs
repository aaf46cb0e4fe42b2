//! Builds the console and lays it out to be embedded, so that `cargo install` needs no other tool.

mod fonts;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const WASM_TARGET: &str = "wasm32-unknown-unknown";
const TRUNK_START: &str = "<!-- trunk -->";
const TRUNK_END: &str = "<!-- /trunk -->";

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    for input in ["api", "app", "style", "migrations", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let site = out.join("site");
    if site.exists() {
        fs::remove_dir_all(&site)?;
    }

    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(compile(&root, &out)?)
        .web(true)?
        .omit_default_module_path(false)
        .typescript(false)
        .generate(&site)?;
    // A file, because the content security policy allows no inline script.
    fs::write(site.join("start.js"), "import start from \"./nixie_app.js\";\nstart();\n")?;
    fs::write(out.join("index.html"), page(&root.join("app"), &site)?)?;
    fonts::write(&site.join("fonts"))?;

    let assets = memory_serve::assets_to_code("console", &site, &out, true, |_| {});
    Ok(fs::write(out.join("console.rs"), assets)?)
}

fn compile(root: &Path, out: &Path) -> Result<PathBuf> {
    let profile = if env::var("PROFILE")? == "release" { "console" } else { "console-dev" };
    // The outer build holds the lock on its own folder. This one lies beside it, at
    // <target>/console, so that builds, checks and installs all share it.
    let target =
        out.ancestors().nth(5).context("OUT_DIR is not inside a target folder")?.join("console");
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args([
            "build",
            "--locked",
            "--package",
            "nixie-app",
            "--target",
            WASM_TARGET,
            "--profile",
            profile,
        ])
        .arg("--target-dir")
        .arg(&target)
        // In place of the server's flags. Views without their types are smaller, and build sooner.
        .env("CARGO_ENCODED_RUSTFLAGS", "--cfg=erase_components")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", &target)
        .status()?;
    ensure!(
        status.success(),
        "cannot build the console; if its target is missing, run `rustup target add {WASM_TARGET}`"
    );
    Ok(target.join(WASM_TARGET).join(profile).join("nixie_app.wasm"))
}

/// The page that Trunk serves, with its list of assets replaced by links to the files built here.
fn page(app: &Path, site: &Path) -> Result<String> {
    let source = fs::read_to_string(app.join("index.html"))?;
    let (head, rest) = source.split_once(TRUNK_START).context("index.html lists no assets")?;
    let (assets, tail) =
        rest.split_once(TRUNK_END).context("index.html's list of assets has no end")?;

    let mut styles = String::new();
    for path in assets.split('"').filter(|part| part.ends_with(".css")) {
        styles += &fs::read_to_string(app.join(path))?;
    }
    fs::write(site.join("style.css"), styles)?;
    for file in ["icon.svg", "editor.js", "editor-parts.js", "editor-sheet.js"] {
        fs::copy(app.join(file), site.join(file))?;
    }
    let links = r#"<link rel="stylesheet" href="/style.css" />
    <link rel="preload" href="/nixie_app_bg.wasm" as="fetch" type="application/wasm" crossorigin />
    <script type="module" src="/start.js"></script>"#;
    Ok(format!("{head}{links}{tail}"))
}
