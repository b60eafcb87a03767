// WIG regression under the inverse link, on standardised columns and a response of median 1.
data {
  int n, k;
  matrix[n, k] Z;  // the first column is 1
  vector[n] y;
  vector[k + 1] nus, centres, widths;  // of the t priors on the slopes, log lam and log gamma
  real least_rate;  // of the exponential prior on the smallest linear predictor
}
transformed data {
  vector[n] root_y = sqrt(y);
  real sum_inverse = sum(inv(y));
}
parameters {
  vector[k] beta;
  vector[2] log_shapes;
}
model {
  vector[n] eta = Z * beta;
  real gamma = exp(log_shapes[2]);
  min(eta) ~ exponential(least_rate);
  append_row(beta[2:], log_shapes) ~ student_t(nus, centres, widths);
  target += 0.5 * (n * log_shapes[1] - exp(log_shapes[1]) * (dot_self(root_y .* eta) - 2 * sum(eta) + sum_inverse));
  target += sum(log((gamma + y) ./ (gamma + inv(eta))));
}
