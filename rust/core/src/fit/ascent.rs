//! Steps in all branch lengths and the gamma shape at once.
//!
//! The caller evaluates the point and hands over its score, so that many small problems can share
//! each pass. The direction is L-BFGS's, started afresh at each point from `Curvature`.

use super::curvature::{Curvature, Ties};
use crate::likelihood::score::{BranchSums, Score};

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
    skews: Vec<f64>,
    log_likelihood: f64,
}

#[derive(Clone)]
pub struct Ascent {
    shortest: f64,
    sites: usize,
    /// Which coordinates of a point may change.
    free: Vec<bool>,
    best: Option<Visited>,
    /// Past steps, each with the fall of the gradient over it.
    history: Vec<(Point, Point)>,
    ties: Ties,
    /// Where to go from the best point, what share of the way, and what that should gain.
    direction: Point,
    stride: f64,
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
        Self {
            shortest,
            sites,
            free,
            best: None,
            history: Vec::new(),
            ties: Ties::new(tree),
            direction: Vec::new(),
            stride: 1.0,
            expected: f64::INFINITY,
        }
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
            let (mut step, mut fall) =
                (difference(&point, &best.point), difference(&best.gradient, &gradient));
            if log_likelihood < best.log_likelihood - noise {
                // The top of the parabola through both values, with the slope at the better one.
                let rise = dot(&best.gradient, &step).max(0.0);
                let top = rise / (2.0 * (rise + best.log_likelihood - log_likelihood));
                self.stride *= top.max(0.15);
                self.expected /= 2.0;
                self.ties.loosen(tree, |at| step[at] * (best.gradient[at] + gradient[at]) / 2.0);
                self.go_to(&self.next_point(), tree, shape);
                self.history.clear();
                return self.expected;
            }
            // Where a step was long, the curvature on the way says little about that here.
            for (index, sums) in score.branches.iter().enumerate() {
                if (step[index] * skew(sums).max(best.skews[index])).abs() > 0.4 {
                    (step[index], fall[index]) = (0.0, 0.0);
                }
            }
            self.history.push((step, fall));
            self.history.drain(..self.history.len().saturating_sub(MEMORY));
        }
        let skews = score.branches.iter().map(skew).collect();
        let here = Visited { point, gradient, skews, log_likelihood };
        (self.direction, self.expected) = self.choose_direction(score, tree, &here);
        self.stride = (3.0 * self.stride).min(1.0);
        self.best = Some(here);
        self.go_to(&self.next_point(), tree, shape);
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

    /// The best point, moved by `stride` along the direction, on a path that bends with each skew.
    fn next_point(&self) -> Point {
        let Visited { point, skews, .. } = self.best.as_ref().expect("a point has been scored");
        let coordinate = |(index, &at): (usize, &f64)| {
            let (step, (least, most)) = (self.stride * self.direction[index], self.bounds(index));
            let step = skews
                .get(index)
                .map_or(step, |&skew| bent(step, skew).min(self.stride * (2.0 * at + 0.1)));
            if self.free[index] { (at + step).clamp(least, most) } else { at }
        };
        point.iter().enumerate().map(coordinate).collect()
    }

    /// Also gives the gain that the direction promises.
    fn choose_direction(&self, score: Score, tree: &Topology, here: &Visited) -> (Point, f64) {
        let Visited { point, gradient, skews, .. } = here;
        let room = |index: usize, step: f64| {
            let (least, most) = self.bounds(index);
            (point[index] + step).clamp(least, most) - point[index]
        };
        let is_stuck = |index: usize| room(index, gradient[index].signum()).abs() < 1e-12;
        let mut moving: Vec<bool> =
            (0..point.len()).map(|at| self.free[at] && !is_stuck(at)).collect();
        // A length that the joint step would take below zero takes a step of its own instead.
        let (mut own_steps, mut expected) = (vec![0.0; point.len()], 0.0);
        for attempt in 1.. {
            let curvature = Curvature::new(score, tree, &moving, &self.ties, self.sites);
            let mut direction = self.quasi_newton(&curvature, gradient, &moving);
            let mut is_settled = true;
            for (index, sums) in score.branches.iter().enumerate() {
                if moving[index] && point[index] + bent(direction[index], skews[index]) < 0.0 {
                    own_steps[index] = sums.slope / (sums.squares + 1e-9);
                    expected += sums.slope * room(index, own_steps[index] / 2.0);
                    (moving[index], direction[index], is_settled) = (false, 0.0, false);
                }
            }
            if is_settled || attempt == 6 {
                expected += dot(gradient, &direction).abs() / 2.0;
                let total = |values: &[f64]| values[..skews.len()].iter().sum::<f64>();
                let scale =
                    if total(&direction) < 0.0 { -total(&direction) / total(point) } else { 0.0 };
                let shrink = (0.5 / direction[skews.len()].abs().max(scale)).min(1.0);
                add_multiple(&mut own_steps, shrink, &direction);
                break;
            }
        }
        (own_steps, expected)
    }

    fn quasi_newton(&self, curvature: &Curvature, gradient: &[f64], moving: &[bool]) -> Point {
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
fn skew(sums: &BranchSums) -> f64 {
    (sums.cubes / (sums.squares + 1e-9)).max(0.0)
}

/// Turns Newton's step into the one that reaches the top of that curve. From a length near zero,
/// Newton's would only double it.
fn bent(step: f64, skew: f64) -> f64 {
    step / (1.0 - step * skew).max(0.1)
}
