//! Steps in all branch lengths and the gamma shape at once.
//!
//! The caller evaluates the point and hands over its score, so that many small problems can share
//! each pass. The direction is L-BFGS's, started afresh at each point from `Curvature`.

use super::curvature::Curvature;
use crate::likelihood::score::Score;
use crate::topology::Topology;

const LONGEST: f64 = 10.0;
const SHAPES: (f64, f64) = (0.02, 1000.0);
/// How many past steps correct the curvature.
const MEMORY: usize = 8;

/// A tree's lengths, then the log of the shape.
type Point = Vec<f64>;

#[derive(Clone)]
struct Visited {
    point: Point,
    gradient: Point,
    log_likelihood: f64,
}

#[derive(Clone)]
pub struct Ascent {
    shortest: f64,
    /// Which coordinates of a point may change.
    free: Vec<bool>,
    best: Option<Visited>,
    /// Past steps, each with the fall of the gradient over it.
    history: Vec<(Point, Point)>,
    /// What the step in hand was expected to gain.
    expected: f64,
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn add_multiple(sum: &mut [f64], factor: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}

fn difference(left: &[f64], right: &[f64]) -> Point {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}

/// The least length of a fitted branch, which is IQ-TREE's.
pub fn shortest_length(sites: usize) -> f64 {
    (0.1 / sites as f64).min(1e-6)
}

impl Ascent {
    /// Brings the free lengths within their bounds.
    pub fn new(tree: &mut Topology, mut free: Vec<bool>, free_shape: bool, sites: usize) -> Self {
        let shortest = shortest_length(sites);
        for (length, _) in tree.lengths.iter_mut().zip(&free).filter(|(_, free)| **free) {
            *length = length.clamp(shortest, LONGEST);
        }
        free.push(free_shape);
        Self { shortest, free, best: None, history: Vec::new(), expected: f64::INFINITY }
    }

    /// Forgets the scores so far, since the next will come from other sites.
    pub fn restart(&mut self) {
        self.best = None;
        self.history.clear();
    }

    /// Sets the tree and the shape to the best point so far, and gives its log-likelihood.
    pub fn retreat(&self, tree: &mut Topology, shape: &mut f64) -> f64 {
        let best = self.best.as_ref().expect("a point has been scored");
        self.go_to(&best.point, tree, shape);
        best.log_likelihood
    }

    pub fn log_likelihood(&self) -> f64 {
        self.best.as_ref().map_or(f64::NEG_INFINITY, |best| best.log_likelihood)
    }

    /// Takes the score of the tree and shape, sets them to the point to score next, and gives the
    /// gain that seems to be left. Falls of up to `noise` are put down to rounding.
    pub fn step(&mut self, score: Score, noise: f64, tree: &mut Topology, shape: &mut f64) -> f64 {
        let point: Point = tree.lengths.iter().copied().chain([shape.ln()]).collect();
        let slopes = score.branches.iter().map(|sums| sums.slope);
        let gradient: Point = slopes.chain([score.sums.shape_slope]).collect();
        let log_likelihood = score.sums.log_likelihood;
        if let Some(best) = &self.best {
            let step = difference(&point, &best.point);
            if log_likelihood < best.log_likelihood - noise {
                // The top of the parabola through both values, with the slope at the better one.
                let slope = dot(&best.gradient, &step).max(0.0);
                let fraction = slope / (2.0 * (slope + best.log_likelihood - log_likelihood));
                let mut nearer = best.point.clone();
                add_multiple(&mut nearer, fraction.max(0.1), &step);
                self.go_to(&nearer, tree, shape);
                self.history.clear();
                self.expected /= 2.0;
                return self.expected;
            }
            // After a long step, the curvature on the way says little about that here.
            let is_short = (score.branches.iter().zip(&step))
                .all(|(sums, step)| (step * skew(sums.squares, sums.cubes)).abs() < 0.5);
            if is_short {
                self.history.push((step, difference(&best.gradient, &gradient)));
                self.history.drain(..self.history.len().saturating_sub(MEMORY));
            } else {
                self.history.clear();
            }
        }
        let here = Visited { point, gradient, log_likelihood };
        let next = self.propose(score, tree, &here);
        self.go_to(&next, tree, shape);
        self.best = Some(here);
        self.expected
    }

    fn bounds(&self, index: usize) -> (f64, f64) {
        let is_shape = index + 1 == self.free.len();
        if is_shape { (SHAPES.0.ln(), SHAPES.1.ln()) } else { (self.shortest, LONGEST) }
    }

    fn go_to(&self, point: &[f64], tree: &mut Topology, shape: &mut f64) {
        let branches = tree.branches();
        tree.lengths.copy_from_slice(&point[..branches]);
        if self.free[branches] {
            *shape = point[branches].exp();
        }
    }

    fn propose(&mut self, score: Score, tree: &Topology, here: &Visited) -> Point {
        let Visited { point, gradient, .. } = here;
        let mut next = point.clone();
        self.expected = 0.0;
        // A coordinate that its own slope takes to a bound goes there, and is left out of the rest.
        let mut moving = self.free.clone();
        for index in (0..point.len()).filter(|&index| self.free[index]) {
            let (least, most) = self.bounds(index);
            let own_step =
                score.branches.get(index).map_or(1e-9 * gradient[index].signum(), |sums| {
                    bent(sums.slope / (sums.squares + 1e-9), skew(sums.squares, sums.cubes))
                        .min(1e-9)
                });
            if !(least..=most).contains(&(point[index] + own_step)) {
                next[index] = (point[index] + own_step).clamp(least, most);
                self.expected += gradient[index] * (next[index] - point[index]);
                moving[index] = false;
            }
        }
        let direction = self.direction(&Curvature::new(score, tree, &moving), gradient, &moving);
        self.expected += dot(gradient, &direction) / 2.0;
        for index in (0..point.len()).filter(|&index| moving[index]) {
            let (at, step) = (point[index], direction[index]);
            let step = score.branches.get(index).map_or(step.clamp(-1.0, 1.0), |sums| {
                bent(step, skew(sums.squares, sums.cubes)).clamp(-0.9 * at, 2.0 * at + 0.1)
            });
            let (least, most) = self.bounds(index);
            next[index] = (at + step).clamp(least, most);
        }
        next
    }

    fn direction(&self, curvature: &Curvature, gradient: &[f64], moving: &[bool]) -> Point {
        let masked = |values: &[f64]| -> Point {
            values
                .iter()
                .zip(moving)
                .map(|(value, &moves)| if moves { *value } else { 0.0 })
                .collect()
        };
        let pairs: Vec<_> = (self.history.iter())
            .map(|(step, fall)| (masked(step), masked(fall)))
            .map(|(step, fall)| (dot(&step, &fall), step, fall))
            .filter(|(bend, _, fall)| *bend > 0.1 * dot(fall, &curvature.solve(fall)))
            .collect();
        let mut direction = masked(gradient);
        let mut shares = Vec::new();
        for (bend, step, fall) in pairs.iter().rev() {
            let share = dot(step, &direction) / bend;
            add_multiple(&mut direction, -share, fall);
            shares.push(share);
        }
        let mut direction = curvature.solve(&direction);
        for ((bend, step, fall), share) in pairs.iter().zip(shares.into_iter().rev()) {
            let correction = share - dot(fall, &direction) / bend;
            add_multiple(&mut direction, correction, step);
        }
        direction
    }
}

/// In one length, the log-likelihood is close to n ln(t + t₀) - c t. This is 1 / (t + t₀).
fn skew(squares: f64, cubes: f64) -> f64 {
    (cubes / (squares + 1e-9)).max(0.0)
}

/// Turns Newton's step into the one that reaches the top of that curve. From a length near zero,
/// Newton's would only double it.
fn bent(step: f64, skew: f64) -> f64 {
    step / (1.0 - step * skew).max(0.02)
}
