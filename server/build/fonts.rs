//! The console's typefaces, cut down to Western European text. The system's own show the rest.

use std::{fs, path::Path};

use anyhow::Result;
use skera::{Plan, SubsetFlags, subset_font};
use skrifa::{FontRef, Tag, raw::collections::IntSet};

pub fn write(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for (name, font) in [
        ("inter.woff2", damascene_fonts_inter::INTER_VARIABLE),
        ("jetbrains-mono.woff2", damascene_fonts_jetbrains_mono::JETBRAINS_MONO_VARIABLE),
    ] {
        fs::write(folder.join(name), ttf2woff2::encode(&subset(font)?, Default::default())?)?;
    }
    Ok(())
}

fn subset(font: &[u8]) -> Result<Vec<u8>> {
    let characters = (' '..='~').chain('\u{a0}'..='ÿ').chain("€–—‘’“”…−←↑→↓↵⌘".chars());
    // No ligatures: a payload must look as it is spelled.
    let features = [b"kern", b"tnum"].map(Tag::new);
    let font = FontRef::new(font)?;
    let plan = Plan::new(
        &IntSet::empty(),
        &characters.map(u32::from).collect(),
        &font,
        // A character that no font has must show as a box, and not as a gap.
        SubsetFlags::SUBSET_FLAGS_NO_HINTING | SubsetFlags::SUBSET_FLAGS_NOTDEF_OUTLINE,
        &IntSet::empty(),
        &IntSet::all(),
        &features.into_iter().collect(),
        // These hold the copyright and the licence.
        &IntSet::all(),
        &IntSet::all(),
    );
    Ok(subset_font(&font, &plan)?)
}
