//! The reasons and notes that people type.

use crate::{Error, Nixie, Result};

const MAX_REASON_BYTES: usize = 2000;

/// Masked, since nothing can be taken out of the audit. A blank one is none.
pub fn for_audit(nixie: &Nixie, typed: Option<&str>) -> Result<Option<String>> {
    match typed.map(str::trim).filter(|reason| !reason.is_empty()) {
        Some(long) if long.len() > MAX_REASON_BYTES => Err(Error::Invalid(format!(
            "A reason or a note takes at most {MAX_REASON_BYTES} bytes."
        ))),
        reason => Ok(reason.map(|reason| nixie.mask.text(reason).into())),
    }
}
