//! Takes the console's chart library from the `plotly` crate, so that building needs neither npm nor a CDN.
//!
//! Doing it here leaves that crate's Rust, and the MathJax that comes with Plotly.js, out of the binary.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let html = plotly::Plot::offline_js_sources();
    let (script, _) = html
        .strip_prefix(r#"<script type="text/javascript">"#)
        .and_then(|scripts| scripts.split_once("</script>"))
        .filter(|(script, _)| script.contains("plotly.js v"))
        .ok_or("Plotly.js is not the plotly crate's first script")?;
    let file = File::create(Path::new(&std::env::var("OUT_DIR")?).join("plotly.js.gz"))?;
    let mut packed = GzEncoder::new(file, Compression::default());
    packed.write_all(script.as_bytes())?;
    packed.finish()?;
    Ok(())
}
