//! A pack that is being written.

use std::{
    fs::File,
    io::{self, BufWriter, Seek, Write},
    sync::Arc,
};

use super::{Frame, PackId, Packs};

/// A pack takes no more frames once it has this size.
const FULL_BYTES: u64 = 64 << 20;

/// It is finished when it is dropped. After an error, write no more to it.
pub(crate) struct PackFile {
    packs: Arc<Packs>,
    pub id: PackId,
    file: BufWriter<File>,
    size: u64,
}

impl PackFile {
    pub fn create(packs: &Arc<Packs>) -> io::Result<Self> {
        let id = PackId::new();
        let mut growing = packs.growing();
        let file = File::create_new(packs.path(id))?;
        growing.insert(id);
        drop(growing);
        let pack = Self {
            packs: packs.clone(),
            id,
            file: BufWriter::with_capacity(1 << 18, file),
            size: 0,
        };
        File::open(&packs.folder)?.sync_all()?;
        Ok(pack)
    }

    pub fn is_full(&self) -> bool {
        self.size >= FULL_BYTES
    }

    /// Makes a frame of all that `write` writes.
    pub fn add(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Frame> {
        let start = self.size;
        write(&mut self.file)?;
        self.size = self.file.get_mut().stream_position()? + self.file.buffer().len() as u64;
        Ok(Frame {
            pack: self.id,
            start,
            size: self.size - start,
        })
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_data()
    }
}

impl Drop for PackFile {
    fn drop(&mut self) {
        self.packs.growing().remove(&self.id);
    }
}
