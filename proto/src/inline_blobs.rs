//! Carries an attempt's small blobs in the call that delivers its result.

use std::io;

use bytes::Bytes;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::Digest;
use tonic::Status;

use crate::v1::InlineBlobs;

/// A larger blob is streamed by itself.
pub const SMALL_BLOB_BYTES: usize = 1 << 20;

/// More than one attempt has.
const MAX_BLOBS: usize = 16;

/// The most that a result carries inline.
pub const MAX_INLINE_BYTES: usize = MAX_BLOBS * SMALL_BLOB_BYTES;

/// Higher levels gain little on transcripts, and take several times as long.
pub const COMPRESSION_LEVEL: i32 = 9;

impl InlineBlobs {
    /// The small ones among these blobs, packed, and the others.
    pub fn of(store: &BlobStore, digests: &[Digest]) -> io::Result<(Self, Vec<Digest>)> {
        let mut bytes = Vec::new();
        let mut sizes = Vec::new();
        let mut others = Vec::new();
        for digest in digests {
            // One that is not here may be with the coordinator already.
            let metadata = store.path(digest).metadata();
            if metadata.is_ok_and(|file| file.len() <= SMALL_BLOB_BYTES as u64) {
                let blob = store.read(digest)?;
                sizes.push(blob.len() as u32);
                bytes.extend(blob);
            } else {
                others.push(digest.clone());
            }
        }
        let data = zstd::bulk::compress(&bytes, COMPRESSION_LEVEL)?.into();
        Ok((Self { data, sizes }, others))
    }

    /// Its blobs.
    pub fn open(&self) -> Result<Vec<Bytes>, Status> {
        let malformed =
            |cause: &str| Status::invalid_argument(format!("malformed inline blobs: {cause}"));
        let sizes = Vec::from_iter(self.sizes.iter().map(|size| *size as usize));
        if sizes.len() > MAX_BLOBS || sizes.iter().any(|size| *size > SMALL_BLOB_BYTES) {
            return Err(malformed("it is too large"));
        }
        if sizes.is_empty() {
            return Ok(Vec::new());
        }
        let total = sizes.iter().sum();
        let bytes = zstd::bulk::decompress(&self.data, total);
        let mut bytes = Bytes::from(bytes.map_err(|error| malformed(&error.to_string()))?);
        if bytes.len() != total {
            return Err(malformed("it is cut short"));
        }
        Ok(sizes.into_iter().map(|size| bytes.split_to(size)).collect())
    }
}
