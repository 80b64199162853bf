"""The sizes and correlations of the errors, and the covariance of the estimates that follows.

On 3F's scale h, a sample mean's error is the mean error of its `wells` plus the response model's
`offsets`, of which a part is `common` to all conditions. Whichever measurement model was fitted,
the estimates' covariance is the `sandwich` of this one error model.
"""
