//! Scratch space, which a task borrows and gives back.

use std::sync::Mutex;

#[derive(Default)]
pub struct Scratch<T>(Mutex<Vec<T>>);

impl<T: Default> Scratch<T> {
    pub fn lend(&self, work: impl FnOnce(&mut T)) {
        let idle = || self.0.lock().expect("nothing panics under this lock");
        let mut space = idle().pop().unwrap_or_default();
        work(&mut space);
        idle().push(space);
    }
}
