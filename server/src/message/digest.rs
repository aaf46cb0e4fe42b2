use sha2::{Digest as _, Sha256};

/// Half of a SHA-256: short enough to index millions, long enough never to collide by chance.
pub type Digest = [u8; 16];

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// Hashes the parts with their lengths, so that `["ab", "c"]` differs from `["a", "bc"]`.
pub fn digest(parts: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u32).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    std::array::from_fn(|index| hash[index])
}

pub fn digest_of(value: &impl serde::Serialize) -> Digest {
    digest(&[&postcard::to_vec(value).expect("every length is known")])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boundaries_between_parts_count() {
        assert_ne!(digest(&[b"ab", b"c"]), digest(&[b"a", b"bc"]));
    }
}
